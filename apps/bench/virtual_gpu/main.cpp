// Compares the CPU time of kernels on a virtual GPU with that of plain C loops. The kernels are first
// rewritten, as libadsm would rewrite them. CPU time is summed over threads, so the ratios hold for each
// core.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>

#include "apps/bench/virtual_gpu/loops.h"
#include "libadsm/partition/rewrite.hpp"
#include "libadsm/vgpu/engine/engine.hpp"

namespace {

using namespace adsm;
using ptx::Dim3;

constexpr int repetitions = 15;
constexpr int elements = 1 << 22;

struct Case {
  const char* name;
  Dim3 grid, block;
  std::function<void(float* out)> loop;
  std::vector<std::uint64_t> arguments;  // after the output, each in the low bytes
};

std::uint64_t addressOf(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

double leastCpuMilliseconds(const std::function<void()>& work) {
  double least = INFINITY;
  for (int i = 0; i < repetitions; ++i) {
    const std::clock_t start = std::clock();
    work();
    least = std::min(least, 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return least;
}

// Sums differ in the order of their terms. The histogram's counts are tiny as floats, so they must be equal.
bool agree(const std::vector<float>& a, const std::vector<float>& b) {
  float scale = 0;
  for (const float value : b) scale = std::max(scale, std::abs(value));
  const float tolerance = std::isnormal(scale) ? 1e-3F * scale : 0;
  return scale != 0 &&
         std::ranges::equal(a, b, [&](float x, float y) { return std::abs(x - y) <= tolerance; });
}

// Prints a row, and returns its ratio.
double measure(const ptx::Module& source, const Case& test) {
  const auto start = std::chrono::steady_clock::now();
  const auto module = std::make_shared<const ptx::Module>(
      ptx::parse(partition::rewrite(source, source.findFunction(test.name).value(), {}).ptx));
  const std::uint32_t function = module->findFunction(test.name).value();
  const vgpu::Kernel kernel(module, function, false);
  const std::chrono::duration<double, std::milli> loading = std::chrono::steady_clock::now() - start;

  std::vector<float> out(elements), expected(elements);
  const ptx::ParameterLayout layout = ptx::parameterLayout(module->functions[function]);
  std::vector<std::byte> arguments(layout.size);
  for (std::size_t i = 0; i <= test.arguments.size(); ++i) {
    const std::uint64_t value = i == 0 ? addressOf(out.data()) : test.arguments[i - 1];
    std::memcpy(&arguments[layout.slots[i].offset], &value, layout.slots[i].size);
  }
  const partition::SubGrid whole{{0, 0, 0}, test.grid};
  std::memcpy(&arguments[layout.slots.back().offset], &whole, sizeof whole);
  const partition::Environment environment{.arenaSize = ~std::uint64_t{0}};
  std::vector<std::uint64_t> variables(module->variables.size());
  variables[module->findVariable(partition::environmentName).value()] = addressOf(&environment);

  const double kernelTime = leastCpuMilliseconds([&] {
    const auto failure =
        kernel.run({.grid = test.grid, .block = test.block, .arguments = arguments, .variables = variables});
    if (failure) throw std::runtime_error(failure->message);
  });
  const double loopTime = leastCpuMilliseconds([&] { test.loop(expected.data()); });
  if (!agree(out, expected)) throw std::runtime_error(std::string(test.name) + ": the results differ");
  std::printf("%-14s %10.2f %10.2f %7.2f %9.1f\n", test.name, kernelTime, loopTime, kernelTime / loopTime,
              loading.count());
  return kernelTime / loopTime;
}

void compare(const ptx::Module& module) {
  std::mt19937 random(1);
  std::vector<float> reals(elements);
  std::vector<unsigned char> bytes(4 * std::size_t{elements});
  for (float& real : reals) real = std::uniform_real_distribution<float>()(random);
  for (unsigned char& byte : bytes) byte = random();
  const float* in = reals.data();
  constexpr int side = 2048, order = 512, bodies = 2048;
  const float* second = in + order * order;

  const Case cases[] = {
      {"streaming",
       {elements / 256},
       {256},
       [&](float* out) { streaming(out, in, 0.5F, elements); },
       {addressOf(in), std::bit_cast<std::uint32_t>(0.5F), elements}},
      {"stencil",
       {side / 32, side / 8},
       {32, 8},
       [&](float* out) { stencil(out, in, side); },
       {addressOf(in), side}},
      {"matrixProduct",
       {order / 16, order / 16},
       {16, 16},
       [&](float* out) { matrixProduct(out, in, second, order); },
       {addressOf(in), addressOf(second), order}},
      {"reduction",
       {elements / 256},
       {256},
       [&](float* out) { reduction(out, in, elements); },
       {addressOf(in), elements}},
      {"histogram",
       {128},
       {256},
       [&](float* out) { histogram(reinterpret_cast<unsigned*>(out), bytes.data(), bytes.size()); },
       {addressOf(bytes.data()), bytes.size()}},
      {"nBody", {bodies / 256}, {256}, [&](float* out) { nBody(out, in, bodies); }, {addressOf(in), bodies}},
  };
  std::printf("%-14s %10s %10s %7s %9s\n", "kernel", "virtual ms", "C ms", "ratio", "load ms");
  double product = 1;
  for (const Case& test : cases) product *= measure(module, test);
  std::printf("%-36s %7.2f\n", "geometric mean", std::pow(product, 1.0 / std::size(cases)));
}

}  // namespace

int main() {
  try {
    std::ostringstream text;
    text << std::ifstream(KERNELS_PTX).rdbuf();
    compare(ptx::parse(text.str()));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
