// C++ exceptions, and poolshim.h as C++.
#include <stdexcept>
#include <unwind.h>

#include "shim/poolshim.h"

namespace {
class Tag {
  public:
    explicit Tag(const char *name) {
        poolshim_tag_push(name);
    }
    Tag(const Tag &) = delete;
    Tag &operator=(const Tag &) = delete;
    ~Tag() {
        poolshim_tag_pop();
    }
};
} // namespace

extern "C" bool throw_after(void (*work)()) {
    try {
        const Tag tag("thrown");
        work();
        throw std::runtime_error("expected");
    } catch (const std::runtime_error &) {
        return true;
    }
}

extern "C" void *unwinder_in_use() {
    return reinterpret_cast<void *>(&_Unwind_RaiseException);
}
