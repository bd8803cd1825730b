#include "analysis/profile.h"
#include "support/recording.h"
#include "support/test.h"

static void assert_refused(const char *path, const char *cause)
{
    struct trace *trace = NULL;
    auto_error struct error *error = trace_open(path, NULL, &trace);
    if (!error || !error->hint || !strstr(error->message, cause))
        fail_msg("expected '%s' and a hint, got '%s'", cause, error ? error->message : "no error");
}

static void assert_bytes_refused(const char *bytes, size_t size, const char *cause)
{
    auto_recording struct recording recording = recording_of("");
    recording_replace_bytes(&recording, bytes, size);
    assert_refused(recording.path, cause);
}

TEST(what_is_no_trace_is_refused_with_its_cause)
{
    assert_refused("/nonexistent/trace", "No such file");
    assert_refused("/", "directory");
    assert_refused("/dev/null", "not a regular file");
    assert_refused("/proc/self/exe", "not a fluoro trace");
    assert_bytes_refused("", 0, "empty");
    assert_bytes_refused("text", 4, "not a fluoro trace");
    assert_bytes_refused(TRACE_MAGIC, 5, "cut off");
    assert_bytes_refused(TRACE_MAGIC "\177\0\0\0\200\377\377\377", TRACE_HEADER_SIZE, "newer");
}

TEST(a_later_description_replaces_an_earlier_one)
{
    auto_recording struct recording recording = recording_start();
    recording_play(&recording, "f( ) |");
    trace_write_thread(recording.writer, &(struct trace_thread){0, 1, 2, "renamed", .signal = 11});
    trace_write_function(recording.writer, &(struct trace_function){.address = 0xabc});
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    assert_string_equal(trace->described.threads.items[0].name, "renamed");
    assert_int_equal(trace->described.threads.items[0].signal, 11);
    assert_string_equal(trace_function_name(trace, 0), "prog+0xabc");
}

TEST(a_huge_name_is_cut_however_well_it_compresses)
{
    auto_free char *name = allocate(2 * FIELD_MOST_TEXT_BYTES + 1, 1);
    memset(name, 'x', 2 * FIELD_MOST_TEXT_BYTES);
    auto_recording struct recording recording = recording_start();
    recording_add_function(&recording, name);
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    assert_true(trace_is_complete(trace));
    assert_int_equal(strlen(trace_function_name(trace, 0)), FIELD_MOST_TEXT_BYTES);
}

TEST(lost_descriptions_cost_names_but_no_calls)
{
    auto_recording struct recording recording = recording_of("a( | b( ) c( ) )");
    auto_trace struct trace *whole = recording_open(&recording);
    recording_damage_record(&recording, whole->index.descriptions.items[2]);

    auto_trace struct trace *trace = recording_open(&recording);
    struct profile profile;
    assert_succeeds(profile_build(trace, &SELECT_ALL, NULL, &profile));
    assert_int_equal(profile.calls, 3);
    assert_int_equal(profile.functions.count, 3);
    assert_string_equal(trace_function_name(trace, 0), "a");
    assert_string_equal(trace_function_name(trace, 2), "[function 2]");
    assert_true(trace->damaged);
    vector_free(&profile.functions);
}

TEST(a_false_id_does_not_size_a_table)
{
    auto_recording struct recording recording = recording_start();
    trace_write_function(recording.writer, &(struct trace_function){.id = UINT32_MAX - 1});
    recording_finish(&recording);

    auto_trace struct trace *trace = recording_open(&recording);
    assert_true(trace->damaged);
    assert_in_range(trace->described.functions.count, 1, 1 << 18);
}

TEST(records_and_entries_of_unknown_types_are_skipped)
{
    const uint8_t unknown_type = 99;
    auto_recording struct recording recording = recording_of("f( )");
    auto_vector buffer bytes = recording_bytes(&recording);
    auto_vector buffer record = {0};
    record_begin(&record);
    buffer_string(&record, "from the future");
    record_seal(record.items, record.count, unknown_type);
    buffer_bytes(&bytes, record.items, record.count);

    auto_vector buffer entries = {0};
    buffer_bytes(&entries, (uint8_t[]){unknown_type, 2, 0xff, 0xff}, 4);
    description_write(&entries, ENTRY_NOTE, &(struct trace_note){.text = "still read"});
    struct column_packer packer = (struct column_packer){0};
    record_begin(&record);
    column_write(&packer, &record, entries.items, entries.count, PACK_BOUNDED);
    column_packer_free(&packer);
    record_seal(record.items, record.count, RECORD_DESCRIPTIONS);
    buffer_bytes(&bytes, record.items, record.count);
    recording_replace_bytes(&recording, bytes.items, bytes.count);

    auto_trace struct trace *trace = recording_open(&recording);
    assert_false(trace->damaged);
    assert_int_equal(trace->calls, 1);
    assert_string_equal(trace->described.notes.items[0].text, "still read");
}

/* The sample must never be rewritten. It holds the script `main( 10 ^kept( 300 ) payload lost 7
 * pause @1.1 w( 5 )u @0.0 |`, then 100 times `leaf( 2 )`, then `)c`; probes cost 3 and 4 ns. */
TEST(a_trace_of_format_version_1_still_opens)
{
    auto_trace struct trace *trace = NULL;
    assert_succeeds(trace_open(SAMPLES "/version-1.fluoro", NULL, &trace));
    struct profile profile;
    assert_succeeds(profile_build(trace, &SELECT_ALL, NULL, &profile));
    assert_true(trace_is_complete(trace));
    assert_string_equal(trace->described.command.items[1], "an argument");
    assert_string_equal(trace->described.modules.items[0].build_id, "abcd");
    assert_int_equal(trace->described.threads.items[1].tid, 101);
    assert_int_equal(trace->lost_events, 3);
    assert_int_equal(profile.calls, 102);
    assert_string_equal(trace_function_name(trace, 3), "leaf");
    assert_int_equal(profile.functions.items[3].self_ns, 100 * (20 - 3));
    assert_int_equal(profile.functions.items[0].total_ns, 5150 - 3 - 100 * (3 + 4));
    vector_free(&profile.functions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_trace_is_refused_with_its_cause),
        cmocka_unit_test(a_later_description_replaces_an_earlier_one),
        cmocka_unit_test(a_huge_name_is_cut_however_well_it_compresses),
        cmocka_unit_test(lost_descriptions_cost_names_but_no_calls),
        cmocka_unit_test(a_false_id_does_not_size_a_table),
        cmocka_unit_test(records_and_entries_of_unknown_types_are_skipped),
        cmocka_unit_test(a_trace_of_format_version_1_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
