fluoro_stage(record
  SOURCES calibration.c drain.c filter.c likeness.c modules.c naming.c nesting.c record.c selection.c stacks.c switching.c
          supervisor.c tasks.c timebase.c
  USES fluoro_names fluoro_patch fluoro_trace)
