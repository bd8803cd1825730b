fluoro_stage(os
  SOURCES linux/children.c linux/debugger.c linux/output_file.c linux/proc.c linux/process.c linux/program.c linux/shared_memory.c
          linux/kernel_files.c linux/perf.c linux/step_mask.c linux/step_support.c linux/stepper.c linux/tracee.c
    linux/census.c
    linux/children.c
    linux/held.c
    linux/rooms.c
    linux/debugger.c
    linux/guest_link.c
    linux/kernel_files.c
    linux/mapping.c
    linux/output_file.c
    linux/perf.c
    linux/proc.c
    linux/process.c
    linux/program.c
    linux/shared_memory.c
    linux/signal_frames.c
    linux/tracee.c
    linux/witness.c
  USES fluoro_arch)
