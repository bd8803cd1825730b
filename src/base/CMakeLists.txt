fluoro_stage(base
  SOURCES buffer.c error.c map.c memory.c parallel.c
  USES Threads::Threads)
