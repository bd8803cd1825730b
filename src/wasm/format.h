/* The numbers of WebAssembly's binary format, as far as fluoro names them. */
#pragma once

#define WASM_MAGIC "\0asm"
#define WASM_MAGIC_SIZE 4
#define WASM_HEADER_SIZE 8

enum wasm_section_id {
    SECTION_CUSTOM,
    SECTION_TYPE,
    SECTION_IMPORT,
    SECTION_FUNCTION,
    SECTION_TABLE,
    SECTION_MEMORY,
    SECTION_GLOBAL,
    SECTION_EXPORT,
    SECTION_START,
    SECTION_ELEMENT,
    SECTION_CODE,
    SECTION_DATA,
    SECTION_DATA_COUNT,
    SECTION_TAG,
    SECTION_IDS
};

/* What is imported or exported. */
enum wasm_kind {
    KIND_FUNCTION,
    KIND_TABLE,
    KIND_MEMORY,
    KIND_GLOBAL,
    KIND_TAG,
};

/* The parts of the name section that are keyed by function. */
enum wasm_name_part {
    NAMES_OF_FUNCTIONS = 1,
    NAMES_OF_LOCALS,
    NAMES_OF_LABELS,
};

enum wasm_type_code {
    TYPE_NONE = 0x40,
    TYPE_GROUP = 0x4e,
    TYPE_FINAL_SUB = 0x4f,
    TYPE_SUB = 0x50,
    TYPE_ARRAY = 0x5e,
    TYPE_STRUCT = 0x5f,
    TYPE_FUNCTION = 0x60,
    TYPE_NULLABLE_REF = 0x63,
    TYPE_REF = 0x64,
    TYPE_FIRST_HEAP = 0x69, /* exn */
    TYPE_LAST_HEAP = 0x74,  /* noexn */
    TYPE_I16 = 0x77,
    TYPE_I8 = 0x78,
    TYPE_V128 = 0x7b,
    TYPE_F64 = 0x7c,
    TYPE_F32 = 0x7d,
    TYPE_I64 = 0x7e,
    TYPE_I32 = 0x7f,
};

enum wasm_opcode {
    OP_UNREACHABLE = 0x00,
    OP_NOP = 0x01,
    OP_BLOCK = 0x02,
    OP_LOOP = 0x03,
    OP_IF = 0x04,
    OP_ELSE = 0x05,
    OP_TRY = 0x06,
    OP_CATCH = 0x07,
    OP_END = 0x0b,
    OP_BR = 0x0c,
    OP_BR_IF = 0x0d,
    OP_RETURN = 0x0f,
    OP_CALL = 0x10,
    OP_CALL_INDIRECT = 0x11,
    OP_RETURN_CALL = 0x12,
    OP_RETURN_CALL_INDIRECT = 0x13,
    OP_CALL_REF = 0x14,
    OP_RETURN_CALL_REF = 0x15,
    OP_DELEGATE = 0x18,
    OP_CATCH_ALL = 0x19,
    OP_DROP = 0x1a,
    OP_SELECT = 0x1b,
    OP_TRY_TABLE = 0x1f,
    OP_LOCAL_GET = 0x20,
    OP_LOCAL_SET = 0x21,
    OP_LOCAL_TEE = 0x22,
    OP_GLOBAL_GET = 0x23,
    OP_GLOBAL_SET = 0x24,
    OP_I32_LOAD = 0x28,
    OP_I64_LOAD = 0x29,
    OP_I32_LOAD_BYTE = 0x2d,
    OP_I64_LOAD_BYTE = 0x31,
    OP_I32_STORE = 0x36,
    OP_I64_STORE = 0x37,
    OP_I32_STORE_BYTE = 0x3a,
    OP_MEMORY_SIZE = 0x3f,
    OP_I32_CONST = 0x41,
    OP_I64_CONST = 0x42,
    OP_I32_EQZ = 0x45,
    OP_I32_EQ = 0x46,
    OP_I32_LT_U = 0x49,
    OP_I32_GT_S = 0x4a,
    OP_I32_GT_U = 0x4b,
    OP_I64_EQZ = 0x50,
    OP_I64_GT_U = 0x56,
    OP_I64_GE_U = 0x5a,
    OP_I32_ADD = 0x6a,
    OP_I32_SUB = 0x6b,
    OP_I32_MUL = 0x6c,
    OP_I32_DIV_U = 0x6e,
    OP_I32_REM_U = 0x70,
    OP_I32_AND = 0x71,
    OP_I64_ADD = 0x7c,
    OP_I64_SUB = 0x7d,
    OP_I64_AND = 0x83,
    OP_I64_OR = 0x84,
    OP_I64_SHL = 0x86,
    OP_I64_SHR_U = 0x88,
    OP_I32_WRAP = 0xa7,
    OP_I64_EXTEND_U = 0xad,
    OP_F32_TO_BITS = 0xbc,
    OP_F64_TO_BITS = 0xbd,
    OP_F32_FROM_BITS = 0xbe,
    OP_F64_FROM_BITS = 0xbf,
    OP_REF_FUNC = 0xd2,
    PREFIX_GC = 0xfb,
    PREFIX_MISC = 0xfc,
    PREFIX_SIMD = 0xfd,
    PREFIX_ATOMIC = 0xfe,
};
