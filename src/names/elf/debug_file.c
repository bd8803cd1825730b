#include "names/elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdio.h>
#include <string.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/text.h"
#include "names/elf/debuginfod.h"
#include "sys/descriptor.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* Linkers write 8 to 32 bytes. More is damage. */
enum {
    BUILD_ID_LIMIT = 64
};

/* In hexadecimal, or NULL if it is absent or damaged. The caller frees it. */
static char *spell_out(struct build_id id)
{
    return id.size < 2 || id.size > BUILD_ID_LIMIT ? NULL : text_hex(id.bytes, id.size);
}

static bool has_build_id(const struct elf_file *file, struct build_id id)
{
    struct build_id own = elf_file_build_id(file);
    return id.size && own.size == id.size && memcmp(own.bytes, id.bytes, id.size) == 0;
}

static bool has_checksum(const struct elf_file *file, uint32_t checksum)
{
    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && lzma_crc32((const uint8_t *)bytes, size, 0) == checksum;
}

static struct elf_file open_with_build_id(int root, const char *path, struct build_id id)
{
    struct elf_file file = elf_file_open(root, path);
    if (!has_build_id(&file, id))
        elf_file_close(&file);
    return file;
}

static struct elf_file find_by_build_id(int root, struct build_id id)
{
    auto_free char *hex = spell_out(id);
    if (!hex)
        return (struct elf_file){0};
    auto_free char *path = string_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
    return open_with_build_id(root, path, id);
}

/* The folder that really holds `file`, without a final slash, or NULL. The caller frees it. */
static char *folder_of(int root, const struct elf_file *file)
{
    char *path = !file->path          ? NULL
                 : root < 0           ? realpath(file->path, NULL)
                 : *file->path == '/' ? string_copy(file->path)
                                      : NULL;
    if (path)
        *strrchr(path, '/') = '\0';
    return path;
}

static struct elf_file find_by_debuglink(int root, const struct elf_file *module)
{
    static const struct {
        const char *prefix, *subfolder;
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};

    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(module->elf, &checksum);
    auto_free char *folder = name ? folder_of(root, module) : NULL;
    struct build_id id = elf_file_build_id(module);
    for (size_t i = 0; folder && i < COUNT_OF(places); i++) {
        auto_free char *path =
            string_format("%s%s%s/%s", places[i].prefix, folder, places[i].subfolder, name);
        struct elf_file file = elf_file_open(root, path);
        /* A link may bear the module's own name, and so lead to the stripped module first. */
        bool is_useful = elf_file_section_of_type(&file, SHT_SYMTAB) || elf_file_has_dwarf(&file);
        if (is_useful && (has_build_id(&file, id) || has_checksum(&file, checksum)))
            return file;
        elf_file_close(&file);
    }
    return (struct elf_file){0};
}

struct elf_file debug_file_find(int root, const struct elf_file *module)
{
    struct elf_file file = find_by_build_id(root, elf_file_build_id(module));
    return file.elf || !module->elf ? file : find_by_debuglink(root, module);
}

struct elf_file debug_file_download(struct build_id id, const char *label,
                                    struct progress *progress)
{
    auto_free char *hex = spell_out(id);
    auto_free char *path = hex ? debuginfod_fetch(hex, label, progress) : NULL;
    return path ? open_with_build_id(OWN_ROOT, path, id) : (struct elf_file){0};
}

/* The name and the build id that `debug` gives for its shared file, or NULL. */
static const char *shared_link(const struct elf_file *debug, struct build_id *id)
{
    Elf_Scn *section = elf_file_section(debug, ".gnu_debugaltlink");
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    struct cursor link = data && data->d_buf ? cursor_over(data->d_buf, data->d_size)
                                             : (struct cursor){.failed = true};
    const char *name = link.failed ? NULL : cursor_string(&link);
    *id = (struct build_id){link.at, cursor_left(&link)};
    return link.failed ? NULL : name;
}

struct elf_file debug_file_find_shared(int root, const struct elf_file *debug)
{
    struct build_id id;
    const char *name = shared_link(debug, &id);
    if (!name)
        return (struct elf_file){0};
    auto_free char *folder = name[0] == '/' ? NULL : folder_of(root, debug);
    auto_free char *path = folder ? string_format("%s/%s", folder, name) : string_copy(name);
    struct elf_file file = open_with_build_id(root, path, id);
    return file.elf ? file : find_by_build_id(root, id);
}

struct elf_file debug_file_download_shared(const struct elf_file *debug, struct progress *progress)
{
    struct build_id id;
    const char *name = shared_link(debug, &id);
    return name ? debug_file_download(id, basename(name), progress) : (struct elf_file){0};
}
