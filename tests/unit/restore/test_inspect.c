/* pkft-inspect's tables, its promised JSON fields, and its verdicts on sound and damaged logs. */
#include <stdlib.h>
#include <unistd.h>

#include "common/buffer.h"
#include "logger/catalog.h"
#include "tests/unit/restore/harness.h"

TOOL_SUITE(inspect);

static struct fake_program program;
static struct error error;

struct expected {
    const char *path, *json;
};

#define EXPECT_FIELDS(document, base, ...)                                                         \
    expect_fields(document, base, (struct expected[]){__VA_ARGS__, {NULL, NULL}})

static void expect_fields(json_t *document, const char *base, const struct expected *fields)
{
    for (; fields->path; fields++) {
        const char *found = at(document, formatted("%s%s", base, fields->path));
        cr_expect_str_eq(found, fields->json, "%s%s is %s", base, fields->path, found);
    }
}

static char *quoted(const char *text)
{
    return formatted("\"%s\"", text);
}

static void commit(void)
{
    cr_assert_eq(fake_commit(&program, &error), 0, "%s", error.text);
}

/* Epochs 1 and 2, then a branch from 1 with epoch 3 and the revoked epoch 4. It is left running. */
static const char *begin_eventful_run(void)
{
    const char *member = make_run("job", 2, WORDS("python", "a b.py"));
    cr_assert_eq(fake_resume(&program, member, 1, &error), 0, "%s", error.text);
    memcpy(program.info.device_name, "Test GPU", sizeof "Test GPU");
    program.info.compute_capability = 86;
    fake_begin(&program);
    fake_note(&program, NOTE_KERNEL_TRACKED, "decode");
    fake_note(&program, NOTE_KERNEL_OPAQUE, "gemm\tno PTX");
    fake_note(&program, NOTE_KERNEL_TRACKED, "decode");
    fake_allocate(&program, 7, 3);
    fake_write(&program, 1, 1, 11);
    fake_write(&program, 1, 2, 12);
    fake_tape(&program, "123456", 6);
    program.cut = (struct log_cut){.calls = 70,
                                   .launches = 50,
                                   .stall_ns = 1500000,
                                   .missed_pages = 9,
                                   .flags = CUT_SCANNED | CUT_PRE_COPIED};
    commit();
    program.cut.flags = CUT_AUDITED | CUT_PRE_COPIED;
    commit();
    return member;
}

static const char *make_eventful_run(void)
{
    const char *member = begin_eventful_run();
    fake_revoke(&program, 1, "a page was missed");
    fake_note(&program, NOTE_PROTECTION_ENDED, "managed memory");
    fake_stop(&program, false);
    return member;
}

Test(inspect, list_gives_each_run_and_its_state)
{
    const char *done = make_run("done", 3, WORDS("./train", "--lr", "1 e"));
    cr_assert_eq(catalog_mark_finished(done, &error), 0);
    begin_eventful_run();
    make_run("young", 0, WORDS("./young"));

    json_t *list = parsed(RUN("pkft-inspect", "list", "--json").out);
    EXPECT_FIELDS(list, "runs/0/", {"name", "\"done\""}, {"id", "\"done.1\""},
                  {"path", quoted(formatted("%s/done.1", log_dir))}, {"state", "\"finished\""},
                  {"command", "[\"./train\",\"--lr\",\"1 e\"]"}, {"directory", quoted(scratch)},
                  {"epoch_count", "3"}, {"problem", "null"},
                  {"members/0/name", quoted(basename(done))}, {"members/0/path", quoted(done)},
                  {"members/0/epoch_count", "3"}, {"members/0/epochs", "absent"},
                  {"members/0/pid", "null"});
    EXPECT_FIELDS(list, "runs/", {"1/state", "\"running\""}, {"1/epoch_count", "4"},
                  {"1/members/0/pid", formatted("%d", getpid())},
                  {"1/members/0/daemon_pid", formatted("%d", program.daemon)},
                  {"2/state", "\"unfinished\""}, {"2/last_epoch_time_ns", "null"}, {"3", "absent"});

    const char *table = RUN("pkft-inspect").out;
    EXPECT_IN(table, "RUN      STATE       MEMBERS  EPOCHS  ");
    EXPECT_IN(table, "done.1   finished          1       3  ");
    EXPECT_IN(table, "KiB  ./train --lr '1 e'\njob.1    running  ");
    EXPECT_NOT_IN(RUN("pkft-inspect", "--name", "job").out, "done");
    fake_stop(&program, false);
}

Test(inspect, no_run_is_an_empty_list_but_nothing_to_show_or_verify)
{
    EXPECT_END(RUN("pkft-inspect"), 0, "does not exist");
    cr_expect_str_eq(at(parsed(RUN("pkft-inspect", "--json").out), "runs"), "[]");
    EXPECT_END(RUN("pkft-inspect", "show"), 66, "does not exist");
    EXPECT_END(RUN("pkft-inspect", "verify"), 66, "does not exist");
    cr_expect_neq(access(log_dir, F_OK), 0);
}

Test(inspect, show_has_every_promised_field)
{
    const char *member = make_eventful_run();
    json_t *run = parsed(RUN("pkft-inspect", "show", "--json").out);
    EXPECT_FIELDS(run, "", {"name", "\"job\""}, {"state", "\"unfinished\""});
    EXPECT_FIELDS(
        run, "members/0/", {"path", quoted(member)}, {"pid", "null"}, {"device", "\"Test GPU\""},
        {"protection_ended", "\"managed memory\""}, {"restore_epoch", "3"}, {"tape_bytes", "10"},
        {"branches/1/number", "2"}, {"branches/1/parent", "1"},
        {"branches/1/compute_capability", "86"},
        {"kernels",
         "[{\"name\":\"decode\",\"tracked\":true,\"reason\":null,\"resumable\":false},"
         "{\"name\":\"gemm\",\"tracked\":false,\"reason\":\"no PTX\",\"resumable\":false}]"});
    EXPECT_FIELDS(run, "members/0/epochs/2/", {"number", "3"}, {"parent", "1"}, {"branch", "2"},
                  {"restorable", "true"}, {"reason", "null"}, {"calls", "70"}, {"launches", "50"},
                  {"attempt", "1"}, {"data_pages", "2"}, {"zero_pages", "3"},
                  {"protected_bytes", "28672"}, {"tape_bytes", "6"}, {"total_tape_bytes", "10"},
                  {"missed_pages", "9"}, {"stall_ns", "1500000"}, {"scanned", "true"},
                  {"audited", "false"}, {"pre_copied", "true"}, {"streamed", "false"},
                  {"extents", "absent"});
    cr_expect_gt(strtol(at(run, "members/0/epochs/2/bytes"), NULL, 10), 2 * PAGE_BYTES);
    EXPECT_FIELDS(run, "members/0/epochs/", {"0/parent", "0"}, {"3/restorable", "false"},
                  {"3/audited", "true"}, {"3/scanned", "false"});
    EXPECT_IN(at(run, "members/0/epochs/3/reason"), "a page was missed");
}

Test(inspect, show_tells_a_person_the_same)
{
    make_eventful_run();
    const char *text = RUN("pkft-inspect", "show").out;
    static const char *const parts[] = {
        "Run job.1 (unfinished)",
        "python 'a b.py'",
        "Test GPU, compute capability 8.6",
        "28 KiB in 2 extents",
        "Tape:       10 B",
        "1 tracked, 1 opaque",
        "gemm (no PTX)",
        "2, from epoch 1,",
        "Protection ended: managed memory",
        "Restorable: epoch 3",
        "      3       1        50     70      2  ",
        "1.5 ms  yes\n",
        "a page was missed",
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        EXPECT_IN(text, parts[i]);
}

Test(inspect, a_new_branch_is_protected_again)
{
    const char *member = make_eventful_run();
    cr_assert_eq(fake_resume(&program, member, 3, &error), 0, "%s", error.text);
    fake_begin(&program);
    commit();
    fake_stop(&program, false);
    cr_expect_str_eq(shown("job", "members/0/protection_ended"), "null");
}

Test(inspect, an_epoch_brings_its_extents)
{
    make_eventful_run();
    EXPECT_FIELDS(parsed(RUN("pkft-inspect", "show", "--epoch", "3", "--json").out),
                  "members/0/epochs/", {"2/extents/0/id", "\"1\""}, {"2/extents/1/id", "\"7\""},
                  {"2/extents/1/length", "12288"}, {"2/extents/1/kind", "\"allocation\""},
                  {"2/extents/2", "absent"}, {"1/extents", "absent"});
    EXPECT_IN(RUN("pkft-inspect", "show", "--epoch", "3").out, "12 KiB       0  allocation\n");
    EXPECT_END(RUN("pkft-inspect", "show", "--epoch", "5"), 66, "no epoch 5");
}

Test(inspect, an_extent_id_of_64_bits_can_be_typed_back)
{
    char *id = "9223372036854775809";
    cr_assert_eq(fake_resume(&program, make_run("job", 1, WORDS("./job")), 1, &error), 0);
    fake_begin(&program);
    fake_allocate(&program, strtoull(id, NULL, 10), 1);
    commit();
    fake_stop(&program, false);

    EXPECT_FIELDS(parsed(RUN("pkft-inspect", "show", "--epoch", "2", "--json").out), "",
                  {"members/0/epochs/1/extents/1/id", quoted(id)});
    EXPECT_FIELDS(parsed(RUN("pkft-inspect", "dump", "--extent", id, "--json").out), "",
                  {"extents/0/id", quoted(id)});
    EXPECT_FIELDS(parsed(RUN("pkft-inspect", "map", "--extent", id, "--json").out), "rows/0/",
                  {"first_extent", quoted(id)}, {"last_extent", quoted(id)});
}

Test(inspect, only_the_table_leaves_epochs_out)
{
    make_run("job", 40, WORDS("./job"));
    const char *text = RUN("pkft-inspect", "show").out;
    EXPECT_IN(text, "\n      5       4  ");
    EXPECT_IN(text, "(25 more, in --json)\n     31      30  ");
    EXPECT_NOT_IN(text, "\n     20      19  ");
    EXPECT_IN(RUN("pkft-inspect", "show", "--epoch", "20").out, "\n     20      19  ");
    cr_expect_str_eq(shown("job", "members/0/epochs/19/number"), "20");
}

Test(inspect, show_refuses_to_guess_the_run)
{
    make_run("job", 1, WORDS("./job"));
    make_run("job", 2, WORDS("./job"));
    EXPECT_END(RUN("pkft-inspect", "show"), 64, "job.2");
    cr_expect_str_eq(shown("job.2", "epoch_count"), "2");
}

Test(inspect, the_programs_names_stay_text)
{
    char *name = "<\033]0;x\a\n\xc2\x9b\xff\">";
    char member[PATH_MAX];
    fake_run(log_dir, "n\xff", WORDS(name), formatted("/%s", name),
             WORDS(formatted("CUDA_X=%s", name)), 1, member);
    cr_assert_eq(fake_resume(&program, member, 1, &error), 0, "%s", error.text);
    memset(program.info.device_name, '\033', sizeof program.info.device_name - 1);
    fake_begin(&program);
    fake_note(&program, NOTE_KERNEL_OPAQUE, formatted("%s\t%s", name, name));
    commit();
    fake_revoke(&program, 1, name);
    fake_note(&program, NOTE_PROTECTION_ENDED, name);
    fake_stop(&program, false);

    static char *const verbs[] = {"list", "show", "verify"};
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const char *text = RUN("pkft-inspect", verbs[i]).out;
        const char *json = RUN("pkft-inspect", verbs[i], "--json").out;
        EXPECT_IN(text, "n\\xff.1");
        cr_expect_null(strpbrk(text, "\033\a\x9b\xff"), "%s", text);
        cr_expect_null(strpbrk(json, "\033\a\x9b\xff"), "%s", json);
        parsed(json);
    }
    cr_expect_str_eq(shown("n\xff", "members/0/kernels/0/name"),
                     "\"<\\u001B]0;x\\u0007\\n\xc2\x9b�\\\">\"");
}

Test(inspect, nothing_is_ever_written)
{
    make_eventful_run();
    uint64_t before = log_dir_signature();
    cr_expect_eq(RUN("pkft-inspect", "list").status, 0);
    cr_expect_eq(RUN("pkft-inspect", "show", "--epoch", "1").status, 0);
    cr_expect_eq(RUN("pkft-inspect", "verify").status, 0);
    cr_expect_eq(log_dir_signature(), before);
}

static off_t offset_of_page(const char *segment, uint64_t seed)
{
    char page[PAGE_BYTES];
    struct buffer file = {0};
    fake_page_fill(seed, page);
    cr_assert_eq(buffer_read_file(&file, segment), 0);
    /* From the end, since the branch's key is made from seeds too. */
    off_t offset = (off_t)(file.length - sizeof page);
    while (offset > 0 && memcmp(file.bytes + offset, page, sizeof page) != 0)
        offset--;
    cr_assert_gt(offset, 0);
    buffer_release(&file);
    return offset;
}

Test(inspect, verify_finds_one_wrong_byte_in_a_page_and_goes_on_to_the_next_run)
{
    const char *segment = segment_of(make_run("first", 3, WORDS("./job")));
    begin_eventful_run();
    struct result result = RUN("pkft-inspect", "verify");
    cr_expect_eq(result.status, 0, "%s", result.err);
    EXPECT_IN(result.out, "ok, 3 epochs verified");
    cr_expect_str_eq(at(parsed(RUN("pkft-inspect", "verify", "--json").out), "ok"), "true");

    flip_byte(segment, offset_of_page(segment, 2) + 100);
    result = RUN("pkft-inspect", "verify");
    EXPECT_END(result, 65, basename(segment));
    EXPECT_IN(result.err, "offset");
    EXPECT_IN(result.out, "ok, 4 epochs verified");
    json_t *verdict = parsed(RUN("pkft-inspect", "verify", "--json").out);
    EXPECT_FIELDS(verdict, "", {"ok", "false"}, {"runs/1/members/0/problem", "null"});
    EXPECT_IN(at(verdict, "runs/0/members/0/problem"), basename(segment));
    fake_stop(&program, false);
}

Test(inspect, an_unreadable_run_is_listed_with_the_others)
{
    flip_byte(segment_of(make_run("bad", 3, WORDS("./job"))), 0);
    make_run("good", 1, WORDS("./job"));
    struct result result = RUN("pkft-inspect");
    EXPECT_END(result, 0, "bad.1");
    EXPECT_IN(result.out, "unfinished, unreadable");
    EXPECT_IN(result.out, "good.1");
    result = RUN("pkft-inspect", "show", "--name", "bad", "--epoch", "1");
    EXPECT_END(result, 65, "offset");
    EXPECT_IN(result.out, "Problem:");
}

Test(inspect, a_quick_verify_reads_the_tables_but_no_page)
{
    const char *segment = segment_of(make_run("job", 3, WORDS("./job")));
    flip_byte(segment, offset_of_page(segment, 2) + 100);
    struct result result = RUN("pkft-inspect", "verify", "--quick", "--json");
    EXPECT_END(result, 0, "");
    EXPECT_FIELDS(parsed(result.out), "", {"ok", "true"}, {"quick", "true"});

    struct buffer file = {0};
    struct log_extent extent = fake_extent(1, 4);
    cr_assert_eq(buffer_read_file(&file, segment), 0);
    const char *table = memmem(file.bytes, file.length, &extent, sizeof extent);
    cr_assert_not_null(table);
    flip_byte(segment, table - file.bytes + 9);
    buffer_release(&file);
    EXPECT_END(RUN("pkft-inspect", "verify", "--quick"), 65, basename(segment));
}

Test(inspect, diff_compares_bytes_also_across_branches)
{
    const char *member = make_run("job", 2, WORDS("./job"));
    cr_assert_eq(fake_resume(&program, member, 1, &error), 0, "%s", error.text);
    fake_begin(&program);
    fake_write(&program, 1, 0, 2); /* as epoch 2 has it */
    fake_write(&program, 1, 2, 5);
    fake_allocate(&program, 7, 3);
    commit();
    fake_stop(&program, false);

    EXPECT_FIELDS(parsed(RUN("pkft-inspect", "diff", "--from", "2", "--json").out), "", {"to", "3"},
                  {"pages", "4"}, {"extents/0/ranges", "[{\"offset\":8192,\"length\":4096}]"},
                  {"extents/1/change", "\"added\""});
    EXPECT_FIELDS(parsed(RUN("pkft-inspect", "diff", "--from", "3", "--to", "1", "--json").out),
                  "extents/", {"0/pages", "2"}, {"1/id", "\"7\""}, {"1/change", "\"removed\""});
    EXPECT_IN(RUN("pkft-inspect", "diff").out, "changed      2  0x0-0x1000, 0x2000-0x3000\n");
}

Test(inspect, a_map_of_many_extents_is_bounded_and_loses_no_page)
{
    cr_assert_eq(fake_resume(&program, make_run("job", 1, WORDS("./job")), 1, &error), 0);
    fake_begin(&program);
    uint64_t allocated = 0, logged = 0;
    for (uint64_t id = 2; id < 900; allocated += 1 + id % 7, id++)
        fake_allocate(&program, id, 1 + id % 7);
    commit();
    fake_stop(&program, false);

    json_t *rows = json_object_get(parsed(RUN("pkft-inspect", "map", "--json").out), "rows");
    cr_expect_leq(json_array_size(rows), 400);
    for (size_t i = 0; i < json_array_size(rows); i++)
        logged += strtoull(at(rows, formatted("%zu/logged_pages/1", i)), NULL, 10);
    cr_expect_eq(logged, allocated);
}

Test(inspect, status_is_about_each_names_current_run)
{
    make_run("job", 1, WORDS("./job"));
    begin_eventful_run();
    EXPECT_FIELDS(parsed(RUN("pkft-inspect", "status", "--json").out), "", {"protected", "true"},
                  {"members/0/run", "\"job.2\""}, {"members/0/epoch", "4"},
                  {"members/1", "absent"});
    make_run("other", 1, WORDS("./other"));
    cr_expect_eq(RUN("pkft-inspect", "status", "--max-age", "1h").status, 1);
    cr_expect_eq(RUN("pkft-inspect", "status", "--max-age", "1h", "--name", "job").status, 0);
    fake_stop(&program, false);
}
