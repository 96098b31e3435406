#include "workload.h"
#include "xregex.h"

static char text[6000];

int main(void) {
    static const char *const patterns[] = {"(spill|reload) +(the|of) f[a-z]+", "r[0-9]+ 0x[0-9a-f]{2}", "([a-z]+ ){3}phi,", "^c.*p$"};
    fill_text(text, sizeof text - 1);
    for (int i = 0; i < 4; i++) {
        regex_t compiled;
        regmatch_t match[3];
        if (regcomp(&compiled, patterns[i], REG_EXTENDED | REG_NEWLINE)) return 1;
        for (const char *at = text; !regexec(&compiled, at, 3, match, 0); at += match[0].rm_eo) absorb(match[0].rm_so);
        regfree(&compiled);
    }
    return finish();
}
