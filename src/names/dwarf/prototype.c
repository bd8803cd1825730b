#include "names/dwarf/prototype.h"

#include <dwarf.h>
#include <limits.h>

#define WORD_BYTES 8
/* These bound the work on a type that contains itself, in a damaged file. */
#define MOST_DEPTH 32
#define MOST_PARTS 4096
#define FIRST_CLANG_TO_TELL 15

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* Without typedefs and qualifiers. False for void. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    if (!follow(die, DW_AT_type, type) || dwarf_peel_type(type, type))
        return false;
    follow(type, DW_AT_signature, type);
    return true;
}

#define each_child(child, parent)                                                                  \
    for (Dwarf_Die child, *more_##child = dwarf_child(parent, &(child)) ? NULL : &(child);         \
         more_##child; more_##child = dwarf_siblingof(&(child), &(child)) ? NULL : more_##child)

static uint32_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) ? 0 : MIN(size, UINT32_MAX);
}

static bool is_reference(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_reference_type ||
           dwarf_tag(type) == DW_TAG_rvalue_reference_type;
}

static bool is_named(Dwarf_Die *die, const char *name)
{
    return dwarf_diename(die) && strcmp(dwarf_diename(die), name) == 0;
}

static enum value_kind kind_of_base(Dwarf_Die *type, uint32_t size)
{
    if (!size || size > WORD_BYTES)
        return VALUE_OPAQUE;
    switch (number_of(type, DW_AT_encoding)) {
    case DW_ATE_boolean:
        return VALUE_BOOL;
    case DW_ATE_float:
        return size >= sizeof(float) ? VALUE_REAL : VALUE_OPAQUE;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return is_named(type, "char") ? VALUE_CHAR : VALUE_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return is_named(type, "char") && size == 1 ? VALUE_CHAR : VALUE_UNSIGNED;
    default:
        return VALUE_OPAQUE;
    }
}

static enum value_kind kind_of(Dwarf_Die *type, uint32_t *size)
{
    Dwarf_Die inner;
    bool has_inner = type_of(type, &inner);
    int tag = dwarf_tag(type);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_unspecified_type || is_reference(type)) {
        *size = WORD_BYTES;
        return tag == DW_TAG_pointer_type && has_inner && is_named(&inner, "char") ? VALUE_STRING
                                                                                   : VALUE_POINTER;
    }
    *size = size_of(type);
    if (tag == DW_TAG_enumeration_type && *size && *size <= WORD_BYTES)
        return has_inner ? kind_of_base(&inner, *size) : VALUE_SIGNED;
    return tag == DW_TAG_base_type ? kind_of_base(type, *size) : VALUE_OPAQUE;
}

/* By the Itanium C++ ABI: a destructor, or a copy or move constructor, of the program's own; or a
 * virtual function. */
static bool forbids_copying_bytes(Dwarf_Die *method, Dwarf_Die *class)
{
    const char *name = dwarf_diename(method), *class_name = dwarf_diename(class);
    if (number_of(method, DW_AT_virtuality))
        return true;
    if (!name || !class_name || dwarf_hasattr(method, DW_AT_artificial) ||
        dwarf_hasattr(method, DW_AT_deleted) ||
        number_of(method, DW_AT_defaulted) == DW_DEFAULTED_in_class)
        return false;
    size_t length = strcspn(class_name, "<");
    if (strncmp(name, class_name, length) != 0 || name[length])
        return *name == '~';
    each_child (child, method) {
        Dwarf_Die type;
        if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
            !dwarf_hasattr(&child, DW_AT_artificial))
            return type_of(&child, &type) && is_reference(&type) && type_of(&type, &type) &&
                   is_named(&type, class_name);
    }
    return false;
}

struct survey {
    struct layout layout;
    uint32_t parts;
};

static void mark_bytes(uint64_t *bytes, uint64_t offset, uint64_t size)
{
    for (uint64_t at = offset; at < MIN(offset + size, LAYOUT_BYTES); at++)
        *bytes |= UINT64_C(1) << at;
}

static void survey_scalar(struct layout *layout, Dwarf_Die *type, uint64_t offset, uint32_t size)
{
    uint64_t encoding = number_of(type, DW_AT_encoding);
    bool is_real = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
    uint32_t unit = MAX(encoding == DW_ATE_complex_float ? size / 2 : size, 1);
    bool is_long_double = is_named(type, "long double");
    layout->is_unknown |= !size || (is_real && unit > WORD_BYTES && !is_long_double);
    layout->is_unaligned |= offset % unit != 0;
    layout->alignment = MAX(layout->alignment, unit);
    mark_bytes(is_long_double ? &layout->long_double_bytes
               : is_real      ? &layout->real_bytes
                              : &layout->integer_bytes,
               offset, size);
}

/* In a packed structure it may reach into the next word. */
static void survey_bit_field(struct layout *layout, Dwarf_Die *member, uint64_t offset)
{
    uint64_t bits = number_of(member, DW_AT_bit_size);
    uint64_t first = number_of(member, DW_AT_data_bit_offset);
    /* The older form counts down from the top of a unit of storage, and may be negative. */
    if (dwarf_hasattr(member, DW_AT_bit_offset))
        first = number_of(member, DW_AT_byte_size) * CHAR_BIT -
                number_of(member, DW_AT_bit_offset) - bits;
    mark_bytes(&layout->integer_bytes, offset + first / CHAR_BIT,
               ALIGN_UP(first % CHAR_BIT + bits, CHAR_BIT) / CHAR_BIT);
}

static void survey_type(struct survey *survey, Dwarf_Die *type, uint64_t offset, unsigned depth);

static void survey_members(struct survey *survey, Dwarf_Die *type, uint64_t offset, unsigned depth)
{
    struct layout *layout = &survey->layout;
    uint64_t convention = number_of(type, DW_AT_calling_convention);
    layout->is_by_reference |= convention == DW_CC_pass_by_reference;
    layout->is_unknown |= dwarf_hasattr(type, DW_AT_declaration);
    layout->alignment = MAX(layout->alignment, number_of(type, DW_AT_alignment));
    each_child (child, type) {
        int tag = dwarf_tag(&child);
        Dwarf_Die inner;
        if (tag == DW_TAG_subprogram && !convention)
            layout->is_by_reference |= forbids_copying_bytes(&child, type);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&child, DW_AT_declaration) || !type_of(&child, &inner))
            continue;
        layout->is_by_reference |= number_of(&child, DW_AT_virtuality) != 0;
        layout->alignment = MAX(layout->alignment, number_of(&child, DW_AT_alignment));
        uint64_t at = offset + number_of(&child, DW_AT_data_member_location);
        if (dwarf_hasattr(&child, DW_AT_bit_size))
            survey_bit_field(layout, &child, at);
        else
            survey_type(survey, &inner, at, depth + 1);
    }
}

static void survey_type(struct survey *survey, Dwarf_Die *type, uint64_t offset, unsigned depth)
{
    uint32_t size;
    int tag = dwarf_tag(type);
    Dwarf_Die element;
    if (depth > MOST_DEPTH || ++survey->parts > MOST_PARTS ||
        dwarf_hasattr(type, DW_AT_GNU_vector)) {
        survey->layout.is_unknown = true;
    } else if (kind_of(type, &size) != VALUE_OPAQUE || tag == DW_TAG_base_type) {
        survey_scalar(&survey->layout, type, offset, size);
    } else if (tag == DW_TAG_array_type && type_of(type, &element)) {
        /* The first element counts wherever it lies, for its alignment and its methods. */
        for (uint64_t at = 0; at < size && (!at || offset + at < LAYOUT_BYTES);
             at += MAX(size_of(&element), 1))
            survey_type(survey, &element, offset + at, depth + 1);
    } else {
        survey->layout.is_unknown |=
            tag != DW_TAG_structure_type && tag != DW_TAG_class_type && tag != DW_TAG_union_type;
        survey_members(survey, type, offset, depth);
    }
}

static struct parameter value_of(Dwarf_Die *die)
{
    struct parameter value = {0};
    Dwarf_Die type;
    if (!type_of(die, &type))
        return value;
    value.kind = kind_of(&type, &value.size);
    if (value.kind != VALUE_OPAQUE)
        return value;
    struct survey survey = {0};
    survey_type(&survey, &type, 0, 0);
    value.layout = survey.layout;
    value.layout.is_only_declared = dwarf_hasattr(&type, DW_AT_declaration);
    return value;
}

/* The parameter of this copy of the function that stands for a declared one. */
static bool find_instance(Dwarf_Die *function, Dwarf_Die *declared, Dwarf_Die *instance)
{
    each_child (child, function) {
        Dwarf_Die origin;
        *instance = child;
        if (child.addr == declared->addr ||
            (follow(&child, DW_AT_abstract_origin, &origin) && origin.addr == declared->addr))
            return true;
    }
    return false;
}

static bool is_constant(const Dwarf_Op *operations, size_t count)
{
    uint8_t first = operations->atom;
    bool is_number = first == DW_OP_addr || first == DW_OP_addrx || first == DW_OP_GNU_addr_index ||
                     (first >= DW_OP_const1u && first <= DW_OP_consts) ||
                     (first >= DW_OP_lit0 && first <= DW_OP_lit31);
    return first == DW_OP_implicit_value || first == DW_OP_implicit_pointer ||
           (is_number && operations[count - 1].atom == DW_OP_stack_value);
}

static void take_location(const Dwarf_Op *operations, size_t count, struct parameter *parameter)
{
    bool is_register =
        count == 1 && operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31;
    parameter->whereabouts = !count || is_constant(operations, count) ? WHERE_GONE
                             : is_register                            ? WHERE_REGISTER
                                                                      : WHERE_USUAL;
    parameter->dwarf_register = is_register ? operations->atom - DW_OP_reg0 : 0;
}

/* Clang may only declare a class. Then this tells that the caller passes its address. */
static bool is_behind_pointer(const Dwarf_Op *operations, size_t count)
{
    if (count == 2)
        return operations[1].atom == DW_OP_deref;
    return count == 1 && operations->atom >= DW_OP_breg0 && operations->atom <= DW_OP_breg31 &&
           operations->number == 0;
}

/* GCC lists the incoming place with an empty range if the first statement changes the value. */
static void find_whereabouts(Dwarf_Die *instance, uint64_t address, struct parameter *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(instance, DW_AT_location, &attribute))
        return;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &operations, &count)) > 0;) {
        parameter->whereabouts = WHERE_LATER;
        if (start != address && (address < start || address >= end))
            continue;
        take_location(operations, count, parameter);
        parameter->layout.is_by_reference |=
            parameter->layout.is_only_declared && is_behind_pointer(operations, count);
        return;
    }
}

static void add_parameter(struct prototype *prototype, Dwarf_Die *function, Dwarf_Die *declared,
                          uint64_t address)
{
    Dwarf_Die instance;
    bool has_instance = find_instance(function, declared, &instance);
    /* GCC declares these for all variants of a constructor or destructor, though few have them. */
    if (!has_instance && (is_named(declared, "__in_chrg") || is_named(declared, "__vtt_parm")))
        return;
    struct parameter parameter = value_of(declared);
    if (parameter.kind == VALUE_VOID)
        parameter = (struct parameter){.kind = VALUE_OPAQUE, .layout.is_unknown = true};
    parameter.name = dwarf_diename(declared) ? string_copy(dwarf_diename(declared)) : NULL;
    parameter.whereabouts = WHERE_GONE;
    if (has_instance)
        find_whereabouts(&instance, address, &parameter);
    vector_push(&prototype->parameters, parameter);
}

/* Assembly has no types, and neither has a unit that was built for line numbers alone. */
static bool has_types(Dwarf_Die *unit, Dwarf_Die *function)
{
    if (dwarf_srclang(unit) == DW_LANG_Mips_Assembler)
        return false;
    if (dwarf_hasattr_integrate(function, DW_AT_type) ||
        dwarf_hasattr_integrate(function, DW_AT_prototyped))
        return true;
    each_child (child, function)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            return true;
    each_child (child, unit)
        if (dwarf_tag(&child) == DW_TAG_base_type || dwarf_tag(&child) == DW_TAG_imported_unit)
            return true;
    return false;
}

static bool is_c_family(Dwarf_Die *unit)
{
    static const int languages[] = {DW_LANG_C89,
                                    DW_LANG_C,
                                    DW_LANG_C99,
                                    DW_LANG_C11,
                                    DW_LANG_C_plus_plus,
                                    DW_LANG_C_plus_plus_03,
                                    DW_LANG_C_plus_plus_11,
                                    DW_LANG_C_plus_plus_14};
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (dwarf_srclang(unit) == languages[i])
            return true;
    return false;
}

/* Later versions mark a function whose result they have dropped with DW_CC_nocall. */
static bool may_lack_result(Dwarf_Die *unit, Dwarf_Die *function)
{
    static const char clang[] = "clang version ";
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute));
    const char *version = producer ? strstr(producer, clang) : NULL;
    bool is_optimised = dwarf_hasattr(function, DW_AT_call_all_calls) ||
                        dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
    return version && strtol(version + strlen(clang), NULL, 10) < FIRST_CLANG_TO_TELL &&
           is_optimised && !dwarf_hasattr_integrate(function, DW_AT_external);
}

bool prototype_read(Dwarf_Die *function, uint64_t address, struct prototype *prototype)
{
    Dwarf_Die unit, declaration = *function;
    if (!dwarf_diecu(function, &unit, NULL, NULL) || !has_types(&unit, function))
        return false;
    follow(function, DW_AT_abstract_origin, &declaration);
    *prototype = (struct prototype){
        .result = value_of(function),
        .may_lack_result = may_lack_result(&unit, function),
        .has_own_convention =
            !is_c_family(&unit) || number_of(function, DW_AT_calling_convention) > DW_CC_normal};
    each_child (child, &declaration) {
        int tag = dwarf_tag(&child);
        prototype->is_variadic |= tag == DW_TAG_unspecified_parameters;
        if (tag == DW_TAG_formal_parameter)
            add_parameter(prototype, function, &child, address);
        if (tag != DW_TAG_GNU_formal_parameter_pack)
            continue;
        each_child (packed, &child)
            add_parameter(prototype, function, &packed, address);
    }
    return true;
}
