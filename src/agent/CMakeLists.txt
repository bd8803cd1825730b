# The agent runs inside the traced program, on its stacks, with no libc and no vector register. It is
# linked into one block of position-independent bytes, which fluoro embeds.
file(GLOB sources CONFIGURE_DEPENDS core/*.c linux/*.c linux-x86_64/*.c)
add_executable(agent_image linux-x86_64/routines.S ${sources})
target_include_directories(agent_image PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(agent_image PRIVATE _GNU_SOURCE)
target_compile_options(agent_image PRIVATE
  ${FLUORO_WARNINGS} -O2 -fPIE -fvisibility=hidden -ffreestanding -mgeneral-regs-only
  -fno-stack-protector -fno-jump-tables -fcf-protection=none -fno-asynchronous-unwind-tables
  -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE)
target_link_options(agent_image PRIVATE
  -nostdlib -static -fno-sanitize=all -Wl,--build-id=none -Wl,-z,noexecstack
  -Wl,-T,${CMAKE_CURRENT_SOURCE_DIR}/agent.ld)
set_target_properties(agent_image PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/agent.ld)

set(agent_bytes ${CMAKE_CURRENT_BINARY_DIR}/agent.bin)
add_custom_command(OUTPUT ${agent_bytes}
  COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:agent_image> ${agent_bytes}
  DEPENDS agent_image)
add_library(fluoro_agent STATIC embedded.S ${agent_bytes})
target_link_libraries(fluoro_agent PUBLIC fluoro_settings)
set_source_files_properties(embedded.S PROPERTIES
  OBJECT_DEPENDS ${agent_bytes} COMPILE_DEFINITIONS AGENT_BYTES="${agent_bytes}")
