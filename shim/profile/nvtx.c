#include "shim/profile/nvtx.h"

#define NVTX_NO_IMPL
#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

#include "shim/intercept/hook.h"
#include "shim/intercept/loader.h"
#include "shim/profile/tags.h"

enum { NAME_BYTES = 256 };

void nvtx_attract(void) {
    const struct link_map *own = loader_object_at((void *)nvtx_attract);
    char *path = own ? realpath(own->l_name, NULL) : NULL;
    if (path)
        setenv("NVTX_INJECTION64_PATH", path, 0);
    free(path);
}

/* UTF-8, whatever the locale. */
static const char *narrow(const wchar_t *wide, char name[NAME_BYTES]) {
    static const unsigned char first_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t length = 0;
    for (; wide && *wide && length + 5 <= NAME_BYTES; wide++) {
        uint32_t point = (uint32_t)*wide & 0x1FFFFF;
        int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        name[length++] = (char)(first_bits[extra] | point >> 6 * extra);
        while (extra--)
            name[length++] = (char)(0x80 | (point >> 6 * extra & 0x3F));
    }
    name[length] = '\0';
    return name;
}

/* Each returns what it would with no tool attached. */
static int push_text(const char *name) {
    tag_push(name && *name ? name : "(unnamed)");
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int push_wide(const wchar_t *name) {
    return push_text(narrow(name, (char[NAME_BYTES]){0}));
}

static int push_event(const nvtxEventAttributes_t *event) {
    int type = event ? event->messageType : NVTX_MESSAGE_UNKNOWN;
    if (type == NVTX_MESSAGE_TYPE_UNICODE)
        return push_wide(event->message.unicode);
    if (type == NVTX_MESSAGE_TYPE_REGISTERED)
        return push_text((const char *)event->message.registered);
    return push_text(type == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : NULL);
}

static int pop(void) {
    tag_pop();
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    (void)domain;
    return push_event(event);
}

static int pop_in_domain(nvtxDomainHandle_t domain) {
    (void)domain;
    return pop();
}

static const char *register_text(nvtxDomainHandle_t domain, const char *name) {
    (void)domain;
    return name ? tag_keep_name(name) : NULL;
}

static const char *register_wide(nvtxDomainHandle_t domain, const wchar_t *name) {
    return register_text(domain, narrow(name, (char[NAME_BYTES]){0}));
}

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    void *function;
} handlers[] = {
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, (void *)push_text},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushW, (void *)push_wide},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, (void *)push_event},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, (void *)pop},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, (void *)push_in_domain},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, (void *)pop_in_domain},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA, (void *)register_text},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringW, (void *)register_wide},
};

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || !runtime_configure() || !config.cupti)
        return 0;
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &table, &size) &&
            handlers[i].id < size && table[handlers[i].id])
            *table[handlers[i].id] = (NvtxFunctionPointer)handlers[i].function;
    }
    return 1;
}
