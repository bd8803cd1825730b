/* Bytes being written: the counterpart of a cursor. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(uint8_t) buffer;

void buffer_bytes(buffer *out, const void *bytes, size_t size);
/* The low `size` bytes of `value`, little-endian. */
void buffer_unsigned(buffer *out, uint64_t value, size_t size);
/* Unsigned LEB128. */
void buffer_varint(buffer *out, uint64_t value);
/* The size as a varint, then the bytes. */
void buffer_sized(buffer *out, const void *bytes, size_t size);
/* These three append no NUL. */
void buffer_decimal(buffer *out, uint64_t number);
void buffer_text(buffer *out, const char *text);
void buffer_format(buffer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* With its NUL. NULL is written as "". */
void buffer_string(buffer *out, const char *text);

/* Ends the text with a NUL, and gives it as a string, whose memory is still the buffer's. */
char *buffer_finish(buffer *text);

/* Writes all the bytes to a descriptor, through short writes and interruptions. */
must_check struct error *write_all(int fd, const void *bytes, size_t size);
