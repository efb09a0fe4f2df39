// Programs whose time goes into transfers, each written four ways. This file uses only the CUDA runtime, and
// one object of it is linked both to libadsm and to NVIDIA's runtime.
//
// A round is all that the user waits for: the CPU writes the inputs, a kernel runs, the CPU reads the output.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

namespace {

using Word = unsigned;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
  std::exit(EXIT_FAILURE);
}

struct Range {
  int begin, end;
  std::size_t bytes() const { return (end - begin) * sizeof(Word); }
};

// A program has `arrays` arrays. The CPU writes the first `inputs` of them, and reads the last.
using Pointers = std::array<Word*, 3>;

Word input(int array, int index, Word round) {
  return index * (array + 1) + round;
}

struct Add {
  static constexpr int arrays = 3, inputs = 2;
  __device__ static void apply(Word* left, Word* right, Word* sum, int index, Word /*round*/) {
    sum[index] = left[index] + right[index];
  }
  static Word expected(int index, Word round) { return input(0, index, round) + input(1, index, round); }
};

struct ScaleInPlace {
  static constexpr int arrays = 1, inputs = 1;
  __device__ static void apply(Word* values, Word*, Word*, int index, Word /*round*/) { values[index] *= 5; }
  static Word expected(int index, Word round) { return 5 * input(0, index, round); }
};

struct Generate {
  static constexpr int arrays = 1, inputs = 0;
  __device__ static void apply(Word* values, Word*, Word*, int index, Word round) {
    values[index] = index ^ round;
  }
  static Word expected(int index, Word round) { return index ^ round; }
};

template <typename Program>
__global__ void compute(Word* first, Word* second, Word* third, int begin, int end, Word round) {
  const int index = begin + blockIdx.x * blockDim.x + threadIdx.x;
  if (index < end) Program::apply(first, second, third, index, round);
}

// The three phases of a round, on a range of the arrays.
template <typename Program>
struct Phases {
  static constexpr int output = Program::arrays - 1;

  static void produce(const Pointers& host, Range range, Word round) {
    for (int array = 0; array < Program::inputs; ++array) {
      for (int index = range.begin; index < range.end; ++index)
        host[array][index] = input(array, index, round);
    }
  }

  static void launch(const Pointers& device, Range range, Word round, cudaStream_t stream = nullptr) {
    compute<Program><<<(range.end - range.begin + 255) / 256, 256, 0, stream>>>(
        device[0], device[1], device[2], range.begin, range.end, round);
    check(cudaGetLastError());
  }

  static void launchWithCopies(const Pointers& host, const Pointers& device, Range range, Word round,
                               cudaStream_t stream = nullptr) {
    for (int array = 0; array < Program::inputs; ++array) {
      check(cudaMemcpyAsync(device[array] + range.begin, host[array] + range.begin, range.bytes(),
                            cudaMemcpyHostToDevice, stream));
    }
    launch(device, range, round, stream);
    check(cudaMemcpyAsync(host[output] + range.begin, device[output] + range.begin, range.bytes(),
                          cudaMemcpyDeviceToHost, stream));
  }

  static void consume(const Pointers& host, Range range, Word round) {
    Word difference = 0;
    for (int index = range.begin; index < range.end; ++index) {
      difference |= host[output][index] ^ Program::expected(index, round);
    }
    if (difference == 0) return;
    std::fprintf(stderr, "error: round %u gave a wrong result\n", round);
    std::exit(EXIT_FAILURE);
  }
};

enum class Memory { managed, device, pageable, pinned };

class Arrays {
 public:
  Arrays(Memory memory, int count, std::size_t bytes) : memory_(memory) {
    for (int array = 0; array < count; ++array) {
      switch (memory) {
        case Memory::managed: check(cudaMallocManaged(&pointers[array], bytes)); break;
        case Memory::device: check(cudaMalloc(&pointers[array], bytes)); break;
        case Memory::pinned: check(cudaMallocHost(&pointers[array], bytes)); break;
        case Memory::pageable: pointers[array] = new Word[bytes / sizeof(Word)]; break;
      }
    }
  }
  Arrays(const Arrays&) = delete;
  Arrays& operator=(const Arrays&) = delete;
  ~Arrays() {
    for (Word* array : pointers) {
      if (memory_ == Memory::pageable) {
        delete[] array;
      } else {
        check(memory_ == Memory::pinned ? cudaFreeHost(array) : cudaFree(array));
      }
    }
  }

  Pointers pointers{};

 private:
  Memory memory_;
};

// The first round compiles the kernel, and touches and pins pages, so it is not timed.
template <typename Round>
void timeRounds(benchmark::State& state, Round round) {
  Word number = 1;
  round(number);
  for ([[maybe_unused]] auto iteration : state) round(++number);
}

// No copies: adsm's way, and with NVIDIA's runtime its managed memory.
template <typename Program>
void shared(benchmark::State& state, Range all) {
  using Phase = Phases<Program>;
  const Arrays arrays(Memory::managed, Program::arrays, all.bytes());
  timeRounds(state, [&](Word round) {
    Phase::produce(arrays.pointers, all, round);
    Phase::launch(arrays.pointers, all, round);
    check(cudaDeviceSynchronize());
    Phase::consume(arrays.pointers, all, round);
  });
}

template <typename Program, Memory hostMemory>
void copied(benchmark::State& state, Range all) {
  using Phase = Phases<Program>;
  const Arrays host(hostMemory, Program::arrays, all.bytes());
  const Arrays device(Memory::device, Program::arrays, all.bytes());
  timeRounds(state, [&](Word round) {
    Phase::produce(host.pointers, all, round);
    Phase::launchWithCopies(host.pointers, device.pointers, all, round);
    check(cudaDeviceSynchronize());
    Phase::consume(host.pointers, all, round);
  });
}

// Each piece has a stream, so its copies and kernel overlap the CPU's work on the others.
template <typename Program>
void pipelined(benchmark::State& state, Range all) {
  using Phase = Phases<Program>;
  constexpr int pieces = 16;
  const auto piece = [&](int number) {
    return Range{all.end / pieces * number, all.end / pieces * (number + 1)};
  };
  const Arrays host(Memory::pinned, Program::arrays, all.bytes());
  const Arrays device(Memory::device, Program::arrays, all.bytes());
  std::array<cudaStream_t, pieces> streams{};
  for (cudaStream_t& stream : streams) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  timeRounds(state, [&](Word round) {
    for (int number = 0; number < pieces; ++number) {
      Phase::produce(host.pointers, piece(number), round);
      Phase::launchWithCopies(host.pointers, device.pointers, piece(number), round, streams[number]);
    }
    for (int number = 0; number < pieces; ++number) {
      check(cudaStreamSynchronize(streams[number]));
      Phase::consume(host.pointers, piece(number), round);
    }
  });
  for (cudaStream_t stream : streams) check(cudaStreamDestroy(stream));
}

// One thread block on data that is already there, so that the launch is all there is to time.
void launches(benchmark::State& state, Memory memory, bool waitForEach) {
  const Range block{0, 256};
  const Arrays arrays(memory, Add::arrays, block.bytes());
  Phases<Add>::launch(arrays.pointers, block, 0);
  check(cudaDeviceSynchronize());
  // The wait after a batch keeps queued work from being left out of the time.
  const int batch = waitForEach ? 1 : 100;
  while (state.KeepRunningBatch(batch)) {
    for (int launch = 0; launch < batch; ++launch) Phases<Add>::launch(arrays.pointers, block, 0);
    check(cudaDeviceSynchronize());
  }
}

template <typename... Arguments>
void add(const std::string& name, Arguments... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), arguments...)->UseRealTime();
}

template <typename Program>
void addWays(const std::string& name, Range all) {
  add(name + "/shared", shared<Program>, all);
  add(name + "/pageable", copied<Program, Memory::pageable>, all);
  add(name + "/pinned", copied<Program, Memory::pinned>, all);
  add(name + "/pipelined", pipelined<Program>, all);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::string argument = argc == 2 ? argv[1] : "";
  if (argument == "--device-name") {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, 0));
    std::puts(properties.name);
    return 0;
  }
  const int mebibytes = std::atoi(argument.c_str());
  if (mebibytes < 1 || mebibytes > 4096) {
    std::fputs("usage: transfers MIB_PER_ARRAY [--benchmark_OPTION...], with 1 to 4096 MiB\n", stderr);
    return 2;
  }
  const Range all{0, mebibytes * static_cast<int>((1 << 20) / sizeof(Word))};
  addWays<Add>("add", all);
  addWays<ScaleInPlace>("scale_in_place", all);
  addWays<Generate>("generate", all);
  for (const auto& [way, memory] : {std::pair{"shared", Memory::managed}, {"device", Memory::device}}) {
    add(std::string("launch_queued/") + way, launches, memory, false);
    add(std::string("launch_and_wait/") + way, launches, memory, true);
  }
  benchmark::RunSpecifiedBenchmarks();
}
