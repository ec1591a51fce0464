/* Deflates text at several levels and with several strategies, and inflates it again in small pieces. */

#include "../workload.h"
#include "zlib.h"

static void round_trip(Bytef *text, uInt size, int level, int strategy, int window_bits) {
    z_stream packer = {0}, unpacker = {0};
    require(deflateInit2(&packer, level, Z_DEFLATED, window_bits, 8, strategy) == Z_OK, "deflateInit2");
    uInt capacity = deflateBound(&packer, size);
    Bytef *packed = malloc(capacity), *unpacked = malloc(size + 65536);
    packer.next_in = text;
    packer.avail_in = size;
    packer.next_out = packed;
    packer.avail_out = capacity;
    require(deflate(&packer, Z_FINISH) == Z_STREAM_END, "deflate");
    uInt packed_size = packer.total_out;
    deflateEnd(&packer);

    require(inflateInit2(&unpacker, window_bits) == Z_OK, "inflateInit2");
    unpacker.next_in = packed;
    unpacker.avail_in = packed_size;
    unpacker.next_out = unpacked;
    int status;
    do {
        unpacker.avail_out = 65536;
        status = inflate(&unpacker, Z_NO_FLUSH);
    } while (status == Z_OK);
    require(status == Z_STREAM_END && unpacker.total_out == size && memcmp(text, unpacked, size) == 0, "round trip");
    inflateEnd(&unpacker);

    printf("level %d, strategy %d: %u -> %u bytes, crc %08lx, adler %08lx\n", level, strategy, size, packed_size,
           crc32(0, packed, packed_size), adler32(1, unpacked, size));
    free(packed);
    free(unpacked);
}

int main(int argc, char **argv) {
    uInt size = scaled(argc, argv, 5000000);
    Bytef *text = (Bytef *)sample_text(size);
    round_trip(text, size, 0, Z_DEFAULT_STRATEGY, 15);
    round_trip(text, size, 1, Z_DEFAULT_STRATEGY, 15);
    round_trip(text, size, 6, Z_DEFAULT_STRATEGY, 15 + 16);
    round_trip(text, size / 4 + 1, 9, Z_FILTERED, -15);
    round_trip(text, size, 6, Z_HUFFMAN_ONLY, 12);
    round_trip(text, size, 6, Z_RLE, 15);
    round_trip(text, size, 3, Z_FIXED, 15);
    return 0;
}
