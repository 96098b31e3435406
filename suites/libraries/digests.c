#include "workload.h"
#include "md5.h"
#include "sha1.h"

static char text[20000];

int main(void) {
    uint32_t digest[5];
    fill_text(text, sizeof text);
    for (int round = 0; round < 12; round++) {
        absorb_bytes(sha1_buffer(text, sizeof text - round, digest), 20);
        absorb_bytes(md5_buffer(text, sizeof text - round, digest), 16);
    }
    return finish();
}
