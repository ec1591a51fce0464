/* Searches text with a range of patterns, by backtracking and by the DFA matcher, and substitutes. */

#include "../workload.h"
#include "pcre2.h"

static const struct {
    const char *pattern;
    uint32_t options;
} searches[] = {
    {"\\b[a-z]+ing\\b", 0},
    {"(\\d{4})-(\\d\\d)-(\\d\\d)", 0},
    {"[\\w.]+@(?<host>\\w+)\\.example", 0},
    {"quari|zywo|folmen|disco|berka", PCRE2_CASELESS},
    {"\\b(\\w{2,})\\s+\\1\\b", 0},
    {"^(?:\\S+ ){3}[A-Z]\\w*?tion", PCRE2_MULTILINE},
    {"(?<=the )\\p{Lu}\\p{Ll}+(?! an)", PCRE2_UTF | PCRE2_UCP},
    {"\\b((\\w)(?:(?1)|\\w?)\\2)\\b", 0},
    {"(?>\\d+)\\.(?(?=9)\\d\\d|\\d)\\b", 0},
    {"co.{0,20}?vi\\X", PCRE2_UTF | PCRE2_DOTALL},
};

static pcre2_code *compile(const char *pattern, uint32_t options) {
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &error, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[120];
        pcre2_get_error_message(error, message, sizeof message);
        printf("%s: %s at %u\n", pattern, message, (unsigned)offset);
    }
    return code;
}

static void find_all(const pcre2_code *code, PCRE2_SPTR text, size_t size, int uses_dfa) {
    pcre2_match_data *match = pcre2_match_data_create(8, NULL);
    PCRE2_SIZE *spans = pcre2_get_ovector_pointer(match), from = 0;
    uint32_t count = 0, checksum = 0;
    int workspace[400], groups;
    for (;; count++, from = spans[1]) {
        groups = uses_dfa ? pcre2_dfa_match(code, text, size, from, PCRE2_NO_UTF_CHECK, match, NULL, workspace, 400)
                          : pcre2_match(code, text, size, from, PCRE2_NO_UTF_CHECK, match, NULL);
        if (groups < 0) break;
        for (int i = 0; i < 2 * groups; i++) checksum = mix(checksum, (uint32_t)spans[i]);
    }
    printf("  %u matches, checksum %08x, status %d\n", count, checksum, groups);
    pcre2_match_data_free(match);
}

int main(int argc, char **argv) {
    size_t size = scaled(argc, argv, 2500000);
    PCRE2_SPTR text = (PCRE2_SPTR)sample_text(size);
    for (size_t i = 0; i < sizeof searches / sizeof *searches; i++) {
        pcre2_code *code = compile(searches[i].pattern, searches[i].options);
        require(code != NULL, "compile");
        puts(searches[i].pattern);
        find_all(code, text, size, 0);
        if (i < 4) find_all(code, text, size / 4, 1);
        pcre2_code_free(code);
    }

    PCRE2_SIZE result_size = 2 * size + 100;
    PCRE2_UCHAR *result = malloc(result_size);
    int count = pcre2_substitute(compile("(\\w+)(or|an)\\b", 0), text, size, 0,
                                 PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_EXTENDED, NULL, NULL,
                                 (PCRE2_SPTR) "\\U$2\\E-$1", PCRE2_ZERO_TERMINATED, result, &result_size);
    printf("%d substitutions, checksum %08x\n", count, mix_bytes(0, result, result_size));
    require(!compile("(a|b[c-a])", 0) && !compile("(?<=a+)b", 0), "bad patterns are refused");
    return 0;
}
