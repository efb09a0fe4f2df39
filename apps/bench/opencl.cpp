// What OpenCL's calls cost on adsm and on every other platform that the loader lists, in one process.
// Platforms take turns, and each figure is the least of its rounds, so a busy machine does not decide.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr int rounds = 60, batch = 200;
constexpr size_t items = 64, mappedBytes = 16 << 20;

void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fmt::print(stderr, "an OpenCL call failed with {}\n", status);
  std::exit(1);
}

struct Peer {
  std::array<char, 128> name{};
  cl_command_queue queue = nullptr;
  cl_kernel kernel = nullptr;
  cl_mem counters = nullptr, large = nullptr;
  cl_uint launches = 0;

  explicit Peer(cl_platform_id platform) {
    cl_device_id device = nullptr;
    cl_int status = CL_SUCCESS;
    const char* source = "kernel void count(global uint* counters) { ++counters[get_global_id(0)]; }";
    std::array<cl_uint, items> zeros{};
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size(), name.data(), nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
    queue = clCreateCommandQueue(context, device, 0, nullptr);
    kernel = clCreateKernel(program, "count", nullptr);
    counters = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros.data(), nullptr);
    large = clCreateBuffer(context, CL_MEM_READ_WRITE, mappedBytes, nullptr, nullptr);
    const cl_uint pattern = 0x01020304;
    check(clEnqueueFillBuffer(queue, large, &pattern, sizeof pattern, 0, mappedBytes, 0, nullptr, nullptr));
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &counters));
  }

  void launch(cl_event* event = nullptr) {
    check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &items, 0, nullptr, event));
    if (event != nullptr) check(clReleaseEvent(*event));
    ++launches;
  }

  void mapAndUnmap() const {
    cl_int status = CL_SUCCESS;
    void* mapped = clEnqueueMapBuffer(queue, large, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, mappedBytes, 0,
                                      nullptr, nullptr, &status);
    check(status);
    check(clEnqueueUnmapMemObject(queue, large, mapped, 0, nullptr, nullptr));
  }

  void finish() const { check(clFinish(queue)); }

  bool ranEveryLaunch() const {
    std::array<cl_uint, items> values{};
    check(
        clEnqueueReadBuffer(queue, counters, CL_TRUE, 0, sizeof values, values.data(), 0, nullptr, nullptr));
    return std::ranges::count(values, launches) == items;
  }
};

struct Measure {
  const char* name;
  bool includesFinish;  // of the batch
  std::function<void(Peer&)> step;
};

double microsecondsOf(const Measure& measure, Peer& peer) {
  peer.finish();
  const Clock::time_point start = Clock::now();
  for (int step = 0; step < batch; ++step) measure.step(peer);
  if (measure.includesFinish) peer.finish();
  const std::chrono::duration<double, std::micro> time = Clock::now() - start;
  peer.finish();
  return time.count() / batch;
}

}  // namespace

int main() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  check(clGetPlatformIDs(platforms.size(), platforms.data(), &count));
  std::vector<Peer> peers(platforms.begin(), platforms.begin() + std::min<size_t>(count, platforms.size()));
  std::ranges::partition(peers, [](const Peer& peer) { return std::string(peer.name.data()) == "adsm"; });

  cl_event event = nullptr;
  const Measure measures[] = {
      {"enqueue a kernel", false, [](Peer& peer) { peer.launch(); }},
      {"the same, with an event", false, [&](Peer& peer) { peer.launch(&event); }},
      {"enqueue and run, in a batch", true, [](Peer& peer) { peer.launch(); }},
      {"enqueue and wait", true, [](Peer& peer) { peer.launch(), peer.finish(); }},
      {"map and unmap 16 MiB", true, [](Peer& peer) { peer.mapAndUnmap(); }},
  };
  for (const Measure& measure : measures) {
    std::vector<std::array<double, rounds>> times(peers.size());
    for (int round = 0; round < rounds; ++round) {
      for (size_t peer = 0; peer < peers.size(); ++peer)
        times[peer][round] = microsecondsOf(measure, peers[peer]);
    }
    fmt::print("{}\n", measure.name);
    for (size_t peer = 0; peer < peers.size(); ++peer) {
      std::ranges::sort(times[peer]);
      fmt::print("  {:<28} least {:6.2f} us, median {:6.2f} us", peers[peer].name.data(), times[peer][0],
                 times[peer][rounds / 2]);
      if (peer != 0)
        fmt::print("; {} takes {:.2f} of the least", peers[0].name.data(), times[0][0] / times[peer][0]);
      fmt::print("\n");
    }
  }
  if (std::ranges::all_of(peers, &Peer::ranEveryLaunch)) return 0;
  fmt::print(stderr, "a platform lost a launch\n");
  return 1;
}
