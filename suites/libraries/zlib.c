#include "workload.h"
#include "zlib.h"

static char text[60000], back[sizeof text];
static unsigned char packed[2 * sizeof text];

int main(void) {
    fill_text(text, sizeof text);
    for (int level = 1; level <= 7; level += 3) {
        uLongf packed_size = sizeof packed, back_size = sizeof back;
        if (compress2(packed, &packed_size, (Bytef *)text, sizeof text, level) != Z_OK) return 1;
        if (uncompress((Bytef *)back, &back_size, packed, packed_size) != Z_OK) return 2;
        if (memcmp(text, back, sizeof text)) return 3;
        absorb(crc32(0, packed, packed_size));
    }
    return finish();
}
