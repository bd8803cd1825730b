#include "trace/listing.h"

#include "base/sort.h"
#include "trace/descriptions.h"

static const struct field line_fields[] = {FIELD(source_line, address),
                                           FIELD(source_line, number),
                                           FIELD(source_line, file),
                                           FIELD(source_line, text),
                                           {0}};
static const struct field label_fields[] = {FIELD(label, address), FIELD(label, name), {0}};

void listing_add_line(buffer *bytes, struct source_line line)
{
    fields_write(bytes, line_fields, &line);
}

void listing_add_label(buffer *bytes, struct label label)
{
    fields_write(bytes, label_fields, &label);
}

static bool read_lines(struct listing *listing, struct cursor in)
{
    for (struct source_line line; cursor_left(&in) && fields_read(&in, line_fields, &line);)
        vector_push(&listing->lines, line);
    return !in.failed;
}

static bool read_labels(struct listing *listing, struct cursor in)
{
    for (struct label label; cursor_left(&in) && fields_read(&in, label_fields, &label);)
        vector_push(&listing->labels, label);
    return !in.failed;
}

static void trim_overlaps(struct listing *listing)
{
    size_t kept = 0;
    uint64_t end = 0;
    vector_each (piece, &listing->code) {
        uint64_t known = end > piece->address ? end - piece->address : 0;
        if (known >= piece->size)
            continue;
        end = piece->address + piece->size;
        listing->code.items[kept++] =
            (struct code_piece){piece->address + known, piece->bytes + known, piece->size - known};
    }
    listing->code.count = kept;
}

bool listing_load(struct listing *listing, const struct descriptions *described, uint32_t function)
{
    *listing = (struct listing){0};
    bool is_sound = true;
    vector_each (attachment, &described->attachments) {
        struct cursor in = cursor_over(attachment->bytes, attachment->size);
        if (attachment->function != function)
            continue;
        if (attachment->type == ATTACHMENT_LINES)
            is_sound &= read_lines(listing, in);
        else if (attachment->type == ATTACHMENT_LABELS)
            is_sound &= read_labels(listing, in);
        else if (attachment->type == ATTACHMENT_CODE && attachment->size > ~attachment->number)
            is_sound = false;
        else if (attachment->type == ATTACHMENT_CODE)
            vector_push(&listing->code, (struct code_piece){attachment->number, attachment->bytes,
                                                            attachment->size});
    }
    vector_sort_by(&listing->code, address);
    vector_sort_by(&listing->lines, address);
    vector_sort_by(&listing->labels, address);
    trim_overlaps(listing);
    return is_sound;
}

void listing_free(struct listing *listing)
{
    vector_free(&listing->code);
    vector_free(&listing->lines);
    vector_free(&listing->labels);
}

struct cursor listing_code_at(const struct listing *listing, uint64_t address)
{
    size_t after = vector_lower_bound(&listing->code, address, address + 1);
    const struct code_piece *piece = after ? &listing->code.items[after - 1] : NULL;
    uint64_t into = piece ? address - piece->address : 0;
    return piece && into < piece->size ? cursor_over(piece->bytes + into, piece->size - into)
                                       : cursor_over(NULL, 0);
}

const struct source_line *listing_line_at(const struct listing *listing, uint64_t address)
{
    size_t after = vector_lower_bound(&listing->lines, address, address + 1);
    return after && listing->lines.items[after - 1].number ? &listing->lines.items[after - 1]
                                                           : NULL;
}

const char *listing_label_at(const struct listing *listing, uint64_t address)
{
    size_t at = vector_lower_bound(&listing->labels, address, address);
    return at < listing->labels.count && listing->labels.items[at].address == address
               ? listing->labels.items[at].name
               : NULL;
}
