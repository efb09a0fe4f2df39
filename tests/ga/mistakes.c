/* mistakes NAME: the last rank makes that mistake, while the others wait. */
#include <ga.h>
#include <macdecls.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char* chosen;

static int is(const char* name) {
  return strcmp(name, chosen) == 0 && GA_Nodeid() == GA_Nnodes() - 1;
}

int main(int argc, char** argv) {
  chosen = argv[argc - 1];
  if (strcmp(chosen, "early") == 0) GA_Sync();
  GA_Initialize();
  const int dims[] = {10, 6}, origin[] = {0, 0}, inside[] = {1, 2}, outside[] = {3, 6}, zero = 0;
  const int array = NGA_Create(C_INT, 2, dims, "table", NULL), destroyed = GA_Duplicate(array, "destroyed");
  GA_Destroy(destroyed);
  int values[60];
  if (is("handle")) NGA_Put(destroyed, origin, inside, values, dims + 1);
  if (is("index")) NGA_Get(array, origin, outside, values, dims + 1);
  if (is("element")) NGA_Read_inc(array, outside, 1);
  if (is("ld")) NGA_Get(array, origin, inside, values, &zero);
  if (is("type")) GA_Ddot(array, array);
  if (is("solver")) GA_Solve(array, array);
  if (is("killed")) raise(SIGKILL);
  if (is("gone")) exit(0);
  GA_Sync();
  GA_Terminate();
  return 0;
}
