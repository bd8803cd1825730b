#include "trace/listing.h"

#include "trace/descriptions.h"

void listing_add_line(buffer *bytes, struct source_line line)
{
    buffer_varint(bytes, line.address);
    buffer_varint(bytes, line.number);
    buffer_string(bytes, line.file);
    buffer_string(bytes, line.text);
}

void listing_add_label(buffer *bytes, struct label label)
{
    buffer_varint(bytes, label.address);
    buffer_string(bytes, label.name);
}

static bool read_lines(struct listing *listing, struct cursor in)
{
    while (cursor_left(&in)) {
        struct source_line line = {.address = cursor_varint(&in)};
        line.number = cursor_varint(&in);
        line.file = cursor_string(&in);
        line.text = cursor_string(&in);
        if (!in.failed)
            vector_push(&listing->lines, line);
    }
    return !in.failed;
}

static bool read_labels(struct listing *listing, struct cursor in)
{
    while (cursor_left(&in)) {
        struct label label = {.address = cursor_varint(&in)};
        label.name = cursor_string(&in);
        if (!in.failed)
            vector_push(&listing->labels, label);
    }
    return !in.failed;
}

/* For any of the three, which all start with it. */
static int by_address(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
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
    vector_sort(&listing->code, by_address);
    vector_sort(&listing->lines, by_address);
    vector_sort(&listing->labels, by_address);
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
