/* Compresses text at two block sizes, and decompresses it in both of bzip2's ways. */

#include "../workload.h"
#include "bzlib.h"

static void round_trip(char *text, unsigned size, int block_size, int saves_memory) {
    unsigned packed_size = size + size / 50 + 600, unpacked_size = size;
    char *packed = malloc(packed_size), *unpacked = malloc(size);
    require(BZ2_bzBuffToBuffCompress(packed, &packed_size, text, size, block_size, 0, 30) == BZ_OK, "compress");
    require(BZ2_bzBuffToBuffDecompress(unpacked, &unpacked_size, packed, packed_size, saves_memory, 0) == BZ_OK,
            "decompress");
    require(unpacked_size == size && memcmp(text, unpacked, size) == 0, "round trip");
    printf("%u -> %u bytes, checksum %08x\n", size, packed_size, mix_bytes(0, packed, packed_size));

    printf("cut short: %d\n", BZ2_bzBuffToBuffDecompress(unpacked, &unpacked_size, packed, packed_size / 8, 0, 0));
    free(packed);
    free(unpacked);
}

int main(int argc, char **argv) {
    unsigned size = scaled(argc, argv, 5000000);
    char *text = sample_text(size);
    round_trip(text, size, 9, 0);
    round_trip(text, size / 4 + 1, 1, 1);

    /* Repetition sends the block sorter to its second algorithm. */
    for (unsigned i = 100; i < size; i++) text[i] = text[i - 100];
    round_trip(text, size / 25 + 1, 2, 0);
    return 0;
}
