fluoro_stage(os
  SOURCES linux/children.c linux/debugger.c linux/output_file.c linux/proc.c linux/process.c linux/program.c linux/shared_memory.c
          linux/kernel_files.c linux/perf.c linux/tracee.c
    linux/children.c
    linux/debugger.c
    linux/guest_link.c
    linux/output_file.c
    linux/proc.c
    linux/process.c
    linux/program.c
    linux/shared_memory.c
    linux/signal_frames.c
    linux/tracee.c
  USES fluoro_arch)
