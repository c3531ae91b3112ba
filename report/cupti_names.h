/* Where CUPTI is looked for, in order, by the shim and by `poolshim doctor`. */
#ifndef POOLSHIM_CUPTI_NAMES_H
#define POOLSHIM_CUPTI_NAMES_H

#define CUPTI_LIBRARY_NAMES                                                                 \
    "libcupti.so.13", "libcupti.so.12", "libcupti.so", "/usr/local/cuda/lib64/libcupti.so", \
        "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so"

#endif
