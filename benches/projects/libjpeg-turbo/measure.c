#include "../measure.h"
#include <turbojpeg.h>

enum { N = 1536 };
static unsigned char pixels[N * N * 3], decoded[N * N * 3];

int main(void) {
  unsigned char *file = NULL;
  unsigned long size = 0;
  tjhandle encoder = tjInitCompress(), decoder = tjInitDecompress();
  for (int i = 0; i < N * N * 3; i++) pixels[i] = i / (3 * N) + i % (3 * N) / 7 + rand() % 16;
  MEASURE("compress", , tjCompress2(encoder, pixels, N, 0, N, TJPF_RGB, &file, &size, TJSAMP_420, 85, 0));
  MEASURE("decompress", , tjDecompress2(decoder, file, size, decoded, N, 0, N, TJPF_RGB, 0));
}
