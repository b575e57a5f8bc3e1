// Preloaded into schedd-data, this makes a slow disk or a slow processor for the rows that start
// with {"slow". Each of these variables gives a delay in milliseconds:
//
//   SLOW_READ_MS    for each read of a file that brings in such a row
//   SLOW_SPLIT_MS   for each search for the end of such a row

#define _GNU_SOURCE

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char kMarker[] = "{\"slow\"";
static const size_t kMarkerSize = sizeof kMarker - 1;

static void delay(const char* variable) {
  const char* milliseconds = getenv(variable);
  if (milliseconds != NULL) usleep(atoi(milliseconds) * 1000);
}

ssize_t pread(int file, void* bytes, size_t size, off_t offset) {
  const ssize_t got = syscall(SYS_pread64, file, bytes, size, offset);
  if (got > 0 && memmem(bytes, got, kMarker, kMarkerSize) != NULL) delay("SLOW_READ_MS");
  return got;
}

void* memchr(const void* bytes, int wanted, size_t size) {
  const unsigned char* text = bytes;
  if (wanted == '\n' && size >= kMarkerSize && memcmp(text, kMarker, kMarkerSize) == 0) {
    delay("SLOW_SPLIT_MS");
  }
  for (size_t at = 0; at < size; ++at) {
    if (text[at] == (unsigned char)wanted) return (void*)(text + at);
  }
  return NULL;
}
