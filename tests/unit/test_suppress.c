#include <string.h>
#include <unistd.h>

#include "analyzer/findings/suppress.h"

static const struct finding finding = {
    .cause = CAUSE_BLOCKING_SYNC,
    .library_call = "thrust::reduce",
    .site = {.file = "/src/io/state.cu",
             .line = 12,
             .function = "app::Writer<float, 2>::save",
             .module = "/opt/lib/libapp.so.1"},
};

static struct suppressions *load(const char *text, GError **error)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    g_assert_true(g_file_set_contents_full(path, text, -1, 0, 0600, NULL));
    struct suppressions *suppressions = suppressions_new();
    bool loaded = suppressions_load(suppressions, path, error);
    g_assert_true(loaded || (error && g_str_has_prefix((*error)->message, path)));
    unlink(path);
    return suppressions;
}

static void assert_matches(const char *text, bool expected)
{
    g_autofree char *shown = g_strescape(text, NULL);
    g_test_message("%s", shown);
    struct suppressions *suppressions = load(text, NULL);
    g_assert_cmpint(suppressions_match(&finding, suppressions), ==, expected);
    suppressions_free(suppressions);
}

static void test_patterns(void)
{
    static const struct {
        const char *keys;
        bool matches;
    } cases[] = {
        {"cause=blocking-sync", true},
        {"cause=blocking-copy", false},
        {"cause=blocking-copy, blocking-sync", true},
        {"function=save", true},
        {"function=ave", false},
        {"function=Save", false},
        {"function=Writer::sa?e", true},
        {"function=app::Writer<float, 2>::save", true},
        {"function=thrust::*", true},
        {"file=state.cu", true},
        {"file=./io/*.cu", true},
        {"file=tate.cu", false},
        {"file=state.cu:12", true},
        {"file=state.cu:1", false},
        {"module=libapp.so*", true},
        {"module=app", false},
        {"cause=blocking-sync\nfile=other.cu", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("[wait]\n", cases[i].keys, NULL);
        assert_matches(text, cases[i].matches);
    }
}

static void test_files_as_people_type_them(void)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf[wait]\r\ncause=blocking-sync\r\nfunction=save\r\n",
        "[wait]\rcause=blocking-sync\rfunction=save",
        "\n  [ a wait ]  \n\n\tCause = Blocking_Sync \n  FUNCTION\t=\tsave\t\n",
        "# caf\xe9\n; why\n[wait] # note\ncause = blocking-sync # it must\nfunction = save ; see\n",
        "[wait]\ncause = \"blocking-sync\"\nfunction = 'save'\n",
        "[wait]\ncause\u00a0=\u00a0gpu-full,\u00a0blocking-sync\n",
        "[wait]\ncause = gpu-full;blocking-sync;\n",
        "[wait]\ncause = gpu-full; blocking-sync\n",
        "[wait]\nfunction = save\n[wait]\nfunction = load\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_matches(texts[i], true);
    assert_matches("", false);
}

static void test_mistakes_get_their_line(void)
{
    static const char *const cases[][2] = {
        {"[a]\n\ncause = blocking-synk", ":3: blocking-synk is not a cause"},
        {"[a]\r\nfunktion = save", ":2: funktion is not a key"},
        {"[a]\nfile[de] = x", ":2: file[de] is not a key"},
        {"# top\ncause = gpu-full", ":2: cause must follow a line with a name"},
        {"[a]\nfile = x\nFile = y", ":3: [a] already has a file"},
        {"[a]\nfunction save", ":2: expected [name] or key = value"},
        {"[a\nfile = x", ":1: expected [name]"},
        {"[a]\nfile =  # later", ":2: file has no value"},
        {"[a]\ncause = ,", ":2: cause has no value"},
        {"[a]\nfile = x\n[b]\n", ":3: [b] needs a cause"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        suppressions_free(load(cases[i][0], &error));
        g_assert_nonnull(error);
        g_test_message("%s", error->message);
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_unused_ones_are_listed(void)
{
    struct suppressions *suppressions =
        load("[a]\nfunction=save\n[b]\nfunction=load\n[c]\nfile=*\n", NULL);
    suppressions_match(&finding, suppressions);
    g_assert_false(suppressions_match(&(struct finding){0}, suppressions));
    g_autoptr(GPtrArray) unused = suppressions_unused(suppressions);
    g_assert_cmpuint(unused->len, ==, 1);
    g_assert_true(g_str_has_suffix(unused->pdata[0], ":3: unused suppression [b]"));
    suppressions_free(suppressions);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/suppress/patterns", test_patterns);
    g_test_add_func("/suppress/typed", test_files_as_people_type_them);
    g_test_add_func("/suppress/mistakes", test_mistakes_get_their_line);
    g_test_add_func("/suppress/unused", test_unused_ones_are_listed);
    return g_test_run();
}
