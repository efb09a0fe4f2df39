/* Plain C, which `adsm map` compiles. */
#ifndef ADSM_BENCH_LOOPS_H
#define ADSM_BENCH_LOOPS_H

#ifdef __cplusplus
extern "C" {
#endif

/* c = alpha a b + beta c */
void mappedGemm(int n, float alpha, float beta, float* c, const float* a, const float* b);
void mappedJacobi(int steps, int n, double* a, double* b);
/* y = transpose(a) a x, by way of `between` */
void mappedAtax(int n, const double* a, const double* x, double* between, double* y);

#ifdef __cplusplus
}
#endif

#endif
