// The classic kernels of multi-GPU papers, as plain CUDA. Each runs, and checks itself against the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace adsm::kernels {

struct Problem {
  int size;   // what it counts stands beside each function
  int steps;  // how often the computation runs, with no host access in between
};

struct Outcome {
  std::size_t wrong = 0, values = 0;
  std::uint64_t digest = 0;  // of the result's bytes
};

Outcome vectorAdd(Problem problem);      // elements
Outcome saxpy(Problem problem);          // elements
Outcome matrixProduct(Problem problem);  // rows and columns
Outcome matrixVector(Problem problem);   // rows and columns
Outcome transpose(Problem problem);      // rows and columns
Outcome nbody(Problem problem);          // bodies

Outcome stencil2d(Problem problem);    // cells along an edge
Outcome stencil3d(Problem problem);    // cells along an edge
Outcome convolution(Problem problem);  // pixels along an edge
Outcome fft(Problem problem);          // points, rounded up to a power of two
Outcome sort(Problem problem);         // keys, rounded up to a power of two and to one tile

Outcome reduction(Problem problem);           // elements
Outcome histogram(Problem problem);           // bytes
Outcome spmv(Problem problem);                // rows and columns
Outcome breadthFirstSearch(Problem problem);  // vertices

// For timing: these allocate arrays that stay on the devices, and give what queues one step on them.
using Step = std::function<void()>;
Step vectorAddStep(int size);
Step saxpyStep(int size);
Step matrixProductStep(int size);
Step matrixVectorStep(int size);
Step transposeStep(int size);
Step stencil2dStep(int size);
Step stencil3dStep(int size);
Step convolutionStep(int size);
Step fftStep(int size);
Step sortStep(int size);
Step reductionStep(int size);
Step spmvStep(int size);

// Between two events, after as many steps to warm up.
double secondsPerStep(const Step& step, int steps);

}  // namespace adsm::kernels
