/* libadsm, opened with dlopen, comes after libc in the loader's search. Arguments: its path. */
#define _GNU_SOURCE
#include <adsm/adsm.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void onRealFault(int number) {
  _exit(number);
}

int main(int count, char** arguments) {
  void* library = count == 2 ? dlopen(arguments[1], RTLD_LAZY | RTLD_LOCAL) : NULL;
  if (library == NULL) return 1;
  __typeof__(&adsmAlloc) allocate = dlsym(library, "adsmAlloc");
  char* text = NULL;
  int ends[2];
  if (allocate((void**)&text, 1 << 16) != adsmSuccess || pipe(ends) != 0) return 2;

  signal(SIGSEGV, onRealFault);
  /* New pages are protected until they are touched. */
  if (write(ends[1], "shared", 6) != 6 || read(ends[0], text, 100) != 6) {
    perror("read");
    return 3;
  }
  return text[5] == 'd' ? 0 : 4;
}
