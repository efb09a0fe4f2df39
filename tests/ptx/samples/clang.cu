// For clang, without CUDA's headers.
extern "C" __attribute__((device)) int vprintf(const char* format, void* arguments);

__attribute__((device)) int totals[4] = {1, 2};
__attribute__((device)) int* cursor = totals;

__attribute__((device, noinline)) int sum(const int* values, int count) {
  return count == 0 ? 0 : *values + sum(values + 1, count - 1);
}

extern "C" __attribute__((global)) void accumulate(const int* values, int count) {
  __attribute__((shared)) int partial[32];
  const int thread = __nvvm_read_ptx_sreg_tid_x();
  partial[thread] = sum(values + __nvvm_read_ptx_sreg_ctaid_x(), count);
  __syncthreads();
  __nvvm_atom_add_gen_i(cursor, partial[31 - thread]);
  if (count < 0) vprintf("count is %d\n", &count);
}
