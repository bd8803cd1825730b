fluoro_stage(binary
  SOURCES elf_image.c elf_landmarks.c elf_tables.c own_code.c runtimes.c sleds.c unwind.c
  USES fluoro_base)
