/* What the program should believe about an address. These take the state lock themselves. */
#ifndef POOLSHIM_POINTER_H
#define POOLSHIM_POINTER_H

#include "shim/intercept/driver.h"

typedef struct {
    enum { POINTER_FOREIGN, POINTER_LIVE, POINTER_FREED } state;
    CUdeviceptr for_driver; /* the address, or for freed memory one that the driver does not know */
    /* For a live block: */
    CUdeviceptr base;
    size_t size;
    CUcontext context;
    unsigned long long context_id;
    bool is_pooled;
} pointer_view;

pointer_view pointer_look_up(CUdeviceptr address);

/* Sends a live block back to the driver when it is freed, and adds these marks to it. */
void pointer_forbid_reuse(const pointer_view *view, uint8_t marks);

#endif
