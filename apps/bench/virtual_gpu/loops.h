/* What kernels.cu computes, as plain C loops. */
#ifndef ADSM_BENCH_VIRTUAL_GPU_LOOPS_H
#define ADSM_BENCH_VIRTUAL_GPU_LOOPS_H

#ifdef __cplusplus
extern "C" {
#endif

void streaming(float* y, const float* x, float a, int n);
void stencil(float* out, const float* in, int n);
void matrixProduct(float* c, const float* a, const float* b, int n);
void reduction(float* total, const float* in, int n);
void histogram(unsigned* bins, const unsigned char* in, int n);
void nBody(float* accelerations, const float* bodies, int n);

#ifdef __cplusplus
}
#endif

#endif
