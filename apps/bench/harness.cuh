// What the workloads share. A workload is plain CUDA, written once with the copies that a person would put
// in. The way of a run decides what memory it gets and whether those copies happen.
#pragma once

#include <adsm/adsm.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

// Null with NVIDIA's runtime.
#pragma weak adsmGetStats
#pragma weak adsmPhaseBegin
#pragma weak adsmPhaseEnd

namespace adsm::bench {

enum class Way {
  shared,     // cudaMallocManaged, and no copies
  pageable,   // whole arrays copied from and to ordinary memory
  pinned,     // the same with cudaMallocHost
  pipelined,  // pinned, in pieces, on a stream each
};

constexpr int threads = 256;  // in a thread block, unless a workload says otherwise
constexpr std::size_t pageBytes = 4096;

// Not exit(): a failure may come from a destructor.
inline void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "error: %s\n", otherwise);
  std::_Exit(EXIT_FAILURE);
}

inline void check(cudaError_t error) {
  if (error != cudaSuccess) require(false, cudaGetErrorString(error));
}

// For `adsm compare`. Null ends the phase.
inline void beginPhase(const char* name) {
  if (adsmPhaseBegin == nullptr) return;
  require((name != nullptr ? adsmPhaseBegin(name) : adsmPhaseEnd()) == adsmSuccess,
          "cannot change the phase");
}

inline void finish() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

inline int blocksFor(int count) {
  return (count + threads - 1) / threads;
}

__device__ inline int threadNumber() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

// Inputs are functions of an index and a seed. So a check need not read them again, which would be traffic.
__host__ __device__ inline unsigned noise(unsigned index, unsigned seed) {
  const unsigned mixed = (index + seed * 0x632BE5ABU) * 0x9E3779B1U;
  return (mixed ^ mixed >> 15) * 0x85EBCA6BU;
}

// In [0, 1).
inline float fraction(unsigned index, unsigned seed) {
  return static_cast<float>(noise(index, seed) >> 8) / (1 << 24);
}

// Elements of an array, and the stream that works on them.
struct Piece {
  int begin, end;
  cudaStream_t stream = nullptr;
  int count() const { return end - begin; }
};

class Run {
 public:
  Way way = Way::shared;
  int words = 0;  // the size: so many 4-byte words, in whole MiB
  int work = 1;   // multiplies the arithmetic for each byte, where a workload is bound by that
  int rounds = 0;

  // The fewest bytes that any runtime could move between host and devices. The workload adds them up.
  std::uint64_t leastBytes = 0;
  std::uint64_t digest = 0;  // of all results; no way or protocol may change it
  std::vector<double> roundSeconds;
  double checkSeconds = 0;

  // A round is all that a user waits for, the CPU's part too. Its check is timed apart.
  template <typename Round, typename Check>
  void eachRound(Round round, Check verify) {
    for (int number = 0; number < rounds; ++number) {
      beginPhase("round");
      roundSeconds.push_back(secondsOf([&] { round(number); }));
      beginPhase(nullptr);
      checkSeconds += secondsOf([&] { verify(number); });
    }
  }

  // `start` fills a piece and queues its copies and kernels, and `use` takes its results. Only the pipelined
  // way has more than one piece. Pieces begin at multiples of `count / pieces`.
  template <typename Start, typename Use>
  void inPieces(int count, Start start, Use use) {
    if (way != Way::pipelined) {
      start(Piece{0, count});
      finish();
      use(Piece{0, count});
      return;
    }
    const int length = count / pieces;
    const auto piece = [&](int number) {
      return Piece{number * length, (number + 1) * length, streams_[number]};
    };
    for (int number = 0; number < pieces; ++number) {
      if (streams_[number] == nullptr) check(cudaStreamCreate(&streams_[number]));
      start(piece(number));
    }
    check(cudaGetLastError());
    for (int number = 0; number < pieces; ++number) {
      check(cudaStreamSynchronize(streams_[number]));
      use(piece(number));
    }
  }

  // The CPU's use of a result: it reads every word.
  template <typename Element>
  void read(const Element* elements, std::size_t count) {
    const auto* bytes = reinterpret_cast<const char*>(elements);
    std::uint64_t sum = 0;
    for (std::size_t at = 0; at < count * sizeof(Element); at += sizeof(unsigned)) {
      unsigned word = 0;
      std::memcpy(&word, bytes + at, sizeof word);
      sum += word;
    }
    digest += sum;
  }

  // Where the CPU would take too long for all results, it computes each so-manyth: one a page at least work.
  int sampleStep() const { return 1021 * work; }

 private:
  template <typename Action>
  static double secondsOf(Action action) {
    const auto start = std::chrono::steady_clock::now();
    action();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  static constexpr int pieces = 16;
  std::array<cudaStream_t, pieces> streams_{};
};

enum class Users { both, kernels };

// The CPU uses `host` and kernels use `device`. In the shared way they are one pointer.
template <typename Element>
class Array {
 public:
  Array(const Run& run, int count, Users users = Users::both) : way_(run.way), count_(count) {
    if (way_ == Way::shared) {
      check(cudaMallocManaged(&device, bytes()));
      host = device;
      return;
    }
    check(cudaMalloc(&device, bytes()));
    if (users == Users::kernels) return;
    if (way_ == Way::pageable) {
      host = new Element[count];
    } else {
      check(cudaMallocHost(&host, bytes()));
    }
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() {
    check(cudaFree(device));
    if (way_ == Way::pageable) delete[] host;
    if (way_ == Way::pinned || way_ == Way::pipelined) check(cudaFreeHost(host));
  }

  int count() const { return count_; }
  std::size_t bytes() const { return count_ * sizeof(Element); }
  // What one transfer of it counts for.
  std::size_t wholePages() const { return (bytes() + pageBytes - 1) / pageBytes * pageBytes; }

  void clear() const { check(cudaMemset(device, 0, bytes())); }
  void upload(Piece piece) const { copy(device, host, piece, cudaMemcpyHostToDevice); }
  void download(Piece piece) const { copy(host, device, piece, cudaMemcpyDeviceToHost); }
  void upload() const { upload({0, count_}); }
  void download() const { download({0, count_}); }

  Element* host = nullptr;
  Element* device = nullptr;

 private:
  void copy(Element* to, const Element* from, Piece piece, cudaMemcpyKind kind) const {
    const std::size_t length = piece.count() * sizeof(Element);
    if (way_ == Way::pipelined) {
      check(cudaMemcpyAsync(to + piece.begin, from + piece.begin, length, kind, piece.stream));
    } else if (way_ != Way::shared) {
      check(cudaMemcpy(to + piece.begin, from + piece.begin, length, kind));
    }
  }

  Way way_;
  int count_;
};

// A temporary file, gone when this is.
class File {
 public:
  File() { require(file_ != nullptr, "cannot make a temporary file"); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { std::fclose(file_); }

  void rewind() { require(std::fseek(file_, 0, SEEK_SET) == 0, "cannot flush a temporary file"); }

  template <typename Element>
  void write(const Element* from, std::size_t count) {
    require(std::fwrite(from, sizeof(Element), count, file_) == count, "cannot write a temporary file");
  }

  template <typename Element>
  void read(Element* to, std::size_t count) {
    require(std::fread(to, sizeof(Element), count, file_) == count, "cannot read a temporary file");
  }

 private:
  std::FILE* file_ = std::tmpfile();
};

}  // namespace adsm::bench
