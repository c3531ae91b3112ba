/* A shared library opened at run time, so that the worker starts without it. */
#ifndef BENCH_LIBRARY_H
#define BENCH_LIBRARY_H

#include <dlfcn.h>
#include <stdexcept>
#include <string>

class Library {
  public:
    explicit Library(const std::string &path) : handle(found(dlopen(path.c_str(), RTLD_LAZY))) {}

    template <typename Signature> Signature *function(const char *name) const {
        return reinterpret_cast<Signature *>(found(dlsym(handle, name)));
    }

  private:
    static void *found(void *address) {
        if (!address)
            throw std::runtime_error(dlerror());
        return address;
    }

    void *handle;
};

#endif
