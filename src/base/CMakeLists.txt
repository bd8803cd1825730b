fluoro_stage(base
  SOURCES buffer.c error.c map.c memory.c nearest.c parallel.c sort.c text.c
  USES Threads::Threads)
