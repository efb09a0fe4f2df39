// clang 19's CUDA wrapper includes this header, which CUDA 13 no longer has.
// Here it declares the surface functions, which clang 19 does not provide.
template <typename T>
__device__ T surf2Dread(cudaSurfaceObject_t, int, int, cudaSurfaceBoundaryMode = cudaBoundaryModeTrap);
template <typename T>
__device__ void surf2Dwrite(T, cudaSurfaceObject_t, int, int, cudaSurfaceBoundaryMode = cudaBoundaryModeTrap);
