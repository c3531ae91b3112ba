/* The tests' kernels: PTX for the real driver, and entry names for the simulated one.
 *
 *   fill(u32 *words, u64 count, u32 value)                      any grid
 *   verify(u32 *words, u64 count, u32 value, u32 *mismatches)   any grid; adds to *mismatches
 *   hold(u32 *gate, u32 milliseconds)   one thread; runs until *gate is set or the time is up
 *   spill(u32 *word)                    one thread; its first launch needs much device memory
 */
#ifndef POOLSHIM_SIM_KERNELS_H
#define POOLSHIM_SIM_KERNELS_H

#define PTX_HEADER ".version 6.0\n.target sm_60\n.address_size 64\n"

/* Leaves the thread's index in %i and the grid's size in %step. */
#define PTX_GRID_STRIDE                                                           \
    ".reg .u32 %a, %b, %c; .reg .u64 %i, %step, %base, %n, %at; .reg .pred %p;\n" \
    "mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %c, %tid.x;\n"            \
    "mad.lo.u32 %a, %a, %b, %c; cvt.u64.u32 %i, %a;\n"                            \
    "mov.u32 %c, %nctaid.x; mul.wide.u32 %step, %b, %c;\n"                        \
    "ld.param.u64 %base, [words]; ld.param.u64 %n, [count]; ld.param.u32 %a, [value];\n"

#define KERNELS_PTX                                                                           \
    PTX_HEADER                                                                                \
    ".visible .entry fill(.param .u64 words, .param .u64 count, .param .u32 value) "          \
    "{\n" PTX_GRID_STRIDE "next: setp.ge.u64 %p, %i, %n; @%p ret;\n"                          \
    "mad.lo.u64 %at, %i, 4, %base; st.u32 [%at], %a; add.u64 %i, %i, %step; bra next; }\n"    \
    ".visible .entry verify(.param .u64 words, .param .u64 count, .param .u32 value,\n"       \
    "                       .param .u64 mismatches) {\n" PTX_GRID_STRIDE "mov.u32 %c, 0;\n"   \
    "next: setp.ge.u64 %p, %i, %n; @%p bra done;\n"                                           \
    "mad.lo.u64 %at, %i, 4, %base; ld.u32 %b, [%at]; setp.ne.u32 %p, %a, %b;\n"               \
    "@%p add.u32 %c, %c, 1; add.u64 %i, %i, %step; bra next;\n"                               \
    "done: setp.eq.u32 %p, %c, 0; @%p ret;\n"                                                 \
    "ld.param.u64 %at, [mismatches]; atom.add.u32 %b, [%at], %c; ret; }\n"                    \
    ".visible .entry hold(.param .u64 gate, .param .u32 milliseconds) {\n"                    \
    ".reg .u32 %a; .reg .u64 %at, %now, %end; .reg .pred %p;\n"                               \
    "ld.param.u64 %at, [gate]; ld.param.u32 %a, [milliseconds];\n"                            \
    "mov.u64 %now, %globaltimer; mad.wide.u32 %end, %a, 1000000, %now;\n"                     \
    "next: ld.volatile.u32 %a, [%at]; setp.ne.u32 %p, %a, 0; @%p ret;\n"                      \
    "mov.u64 %now, %globaltimer; setp.lt.u64 %p, %now, %end; @%p bra next; ret; }\n"          \
    ".visible .entry spill(.param .u64 word) {\n"                                             \
    ".local .align 4 .b8 scratch[4096]; .reg .u32 %a; .reg .u64 %at, %slot, %local;\n"        \
    "ld.param.u64 %at, [word]; ld.u32 %a, [%at]; and.b32 %a, %a, 1023;\n"                     \
    "mov.u64 %local, scratch; mad.wide.u32 %slot, %a, 4, %local; st.local.u32 [%slot], %a;\n" \
    "ld.local.u32 %a, [%local]; st.u32 [%at], %a; ret; }\n"

/* A module that takes 64 MiB of device memory, once cuModuleGetGlobal has asked for "ballast". */
#define BALLAST_PTX PTX_HEADER ".visible .global .align 4 .b8 ballast[67108864];\n"

#endif
