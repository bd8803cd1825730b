fluoro_stage(binary
  SOURCES elf_image.c elf_landmarks.c elf_own_code.c elf_runtimes.c elf_sleds.c elf_tables.c
          elf_unwind.c
  USES fluoro_base)
