/* Preloaded beside libadsm-malloc, this keeps launching a kernel that may read and write the whole heap. Its
 * list is made of the program's own malloc. CHASE_PTX names the kernel's file. */
#define _GNU_SOURCE
#include <adsm/adsm.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct Node {
  struct Node* next;
  unsigned value;
} Node;

static const void* kernel;
static Node* list;
static unsigned launches;

static void require(int condition, const char* otherwise) {
  if (condition) return;
  fprintf(stderr, "chaser: %s\n", otherwise);
  abort();
}

static void check(adsmError_t error) {
  require(error == adsmSuccess, adsmGetErrorString(error));
}

/* The list grows now and then, so that its nodes lie among the program's objects. */
static void chase(void) {
  if (launches < 1000) {
    Node* node = malloc(sizeof(Node) + launches * 37 % 300);
    *node = (Node){list, launches};
    list = node;
  }
  const adsmDim3 one = {1, 1, 1};
  check(adsmLaunch(kernel, one, one, (void*[]){&list}, 0, NULL));
  ++launches;
  for (const Node* node = list; node != NULL; node = node->next)
    require(node->value == launches, "a wrong value");
}

static void* keepChasing(void* unused) {
  for (;; usleep(1000)) chase();
  return unused;
}

__attribute__((constructor)) static void start(void) {
  adsmModule_t module = NULL;
  check(adsmModuleLoad(&module, getenv("CHASE_PTX")));
  check(adsmModuleGetKernel(&kernel, module, "chase"));
  chase();

  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread;
  require(pthread_create(&thread, NULL, keepChasing, NULL) == 0, "no thread");
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
}
