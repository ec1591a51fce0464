/* Parses HTTP requests: decodes the escapes of each target, and looks up the names of its headers in any case. */

#include "../workload.h"

static const char *const known[] = {"host", "accept", "content-length", "cookie", "user-agent"};

static int hex_digit(char letter) { return letter <= '9' ? letter - '0' : (letter | 32) - 'a' + 10; }

static int lookup(const char *name, size_t size) {
    for (int header = 0; header < 5; header++) {
        size_t i = 0;
        while (i < size && (name[i] >= 'A' && name[i] <= 'Z' ? name[i] + 32 : name[i]) == known[header][i]) i++;
        if (i == size && !known[header][i]) return header;
    }
    return 5;
}

static const char *parse(const char *at, uint32_t *totals) {
    char target[256], *end = target;
    while (*at++ != ' ') {}
    for (; *at != ' '; at++) {
        if (*at == '%') *end++ = hex_digit(at[1]) << 4 | hex_digit(at[2]), at += 2;
        else *end++ = *at == '+' ? ' ' : *at;
    }
    totals[6] = mix_bytes(totals[6], target, end - target);
    while (*at++ != '\n') {}
    while (*at != '\r') {
        const char *name = at;
        while (*at != ':') at++;
        int header = lookup(name, at - name);
        uint32_t value = 0;
        for (at++; *at == ' ' || *at == '\t'; at++) {}
        for (; *at != '\r'; at++) value = header == 2 ? 10 * value + *at - '0' : value + 1;
        totals[header] += value;
        at += 2;
    }
    return at + 2;
}

int main(int argc, char **argv) {
    static const char *const names[] = {"Host", "Accept", "COOKIE", "User-Agent", "Accept-Language", "Connection"};
    char *words = sample_text(100000), *text = malloc(1 << 21), *end = text;
    uint64_t state = 6;
    uint32_t totals[7] = {0};
    for (int at = 0; at < 99000; at += 50) {
        end += sprintf(end, "GET /find?q=");
        for (int i = next_random(&state) % 40; i >= 0; i--)
            end += sprintf(end, words[at + i] >= 'a' ? "%c" : words[at + i] == ' ' ? "+" : "%%%02X", words[at + i]);
        end += sprintf(end, " HTTP/1.1\r\nContent-Length: %u\r\n", next_random(&state) % 5000);
        for (int i = next_random(&state) % 6; i >= 0; i--) end += sprintf(end, "%s: %.*s\r\n", names[i], 5 + at % 31, words + at);
        end += sprintf(end, "\r\n");
    }
    for (int round = scaled(argc, argv, 700); round > 0; round--)
        for (const char *at = text; at < end;) at = parse(at, totals);
    printf("%08x\n", mix_bytes(0, totals, sizeof totals));
    return 0;
}
