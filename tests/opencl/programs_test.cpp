#include <filesystem>
#include <fstream>

#include "os/private_folder.hpp"
#include "tests/opencl/support.hpp"

namespace {

namespace fs = std::filesystem;

class Programs : public OpenCl {
 protected:
  int answerOf(cl_program program) {
    cl_mem out = makeBuffer(Ints{0});
    EXPECT_OK(run(with(kernelOf(program), out), {1}));
    return read(out)[0];
  }
  static std::string answering(const std::string& value) {
    return "\nkernel void k(global int* out) { *out = " + value + "; }";
  }

  static std::string binaryOf(cl_program program) {
    std::string bytes(ask<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
    char* start = bytes.data();
    EXPECT_OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, nullptr));
    return bytes;
  }
  cl_program fromBinary(const std::string& bytes) {
    const size_t size = bytes.size();
    const auto* start = reinterpret_cast<const unsigned char*>(bytes.data());
    cl_int own = 1;
    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &start, &own, &status);
    EXPECT_EQ(own, status);
    return program;
  }

  cl_program compiled(const std::string& source) {
    cl_program program = makeProgram(source);
    EXPECT_OK(clCompileProgram(program, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr))
        << logOf(program);
    return program;
  }
  cl_program link(const std::vector<cl_program>& inputs, const char* options = "") {
    return clLinkProgram(context, 0, nullptr, options, inputs.size(), inputs.data(), nullptr, nullptr,
                         &status);
  }
  static cl_int tryToBuild(cl_program program, const std::string& options = "") {
    return clBuildProgram(program, 0, nullptr, options.c_str(), nullptr, nullptr);
  }

  const adsm::os::ScratchFolder scratch{fs::temp_directory_path()};
};

TEST_F(Programs, ASyntaxErrorGivesTheCompilersLog) {
  cl_program program = makeProgram(answering("missing + 1"));
  EXPECT_EQ(tryToBuild(program), CL_BUILD_PROGRAM_FAILURE);
  EXPECT_EQ(ask<cl_build_status>(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_STATUS),
            CL_BUILD_ERROR);
  EXPECT_NE(logOf(program).find(":2:41: "), std::string::npos) << logOf(program);
  EXPECT_NE(logOf(program).find("undeclared identifier 'missing'"), std::string::npos);
  EXPECT_EQ(clCreateKernel(program, "k", &status), nullptr);
  EXPECT_EQ(status, CL_INVALID_PROGRAM_EXECUTABLE);
  ASSERT_OK(tryToBuild(program, "-D missing=41"));
  EXPECT_EQ(answerOf(program), 42);
  EXPECT_EQ(tryToBuild(program), CL_INVALID_OPERATION) << "it has a kernel now";
}

TEST_F(Programs, WhatCannotRunFailsAtTheBuildByName) {
  ONLY_ON_ADSM();
  for (const auto& [source, cause] : std::vector<std::pair<std::string, std::string>>{
           {"int elsewhere(int);" + answering("elsewhere(1)"), "elsewhere"},
           {"extern constant int table[];" + answering("table[*out]"), "table"},
           {"constant int WARP_SZ[] = {1, 2};" + answering("WARP_SZ[*out]"), "reserves"},
           {"kernel void k(read_only image2d_t image) {}", "no images"},
           {"int f(int n) { return n < 2 ? get_global_id(0) : f(n - 1) * f(n - 2); }" + answering("f(*out)"),
            "recursive"},
           {"kernel void k() { printf(\"%s\", 1); }", "needs a string"}}) {
    cl_program program = makeProgram(source);
    EXPECT_EQ(tryToBuild(program), CL_BUILD_PROGRAM_FAILURE) << source;
    EXPECT_NE(logOf(program).find(cause), std::string::npos) << logOf(program);
  }
}

TEST_F(Programs, WarningsAreLoggedAlsoFromTheCache) {
  ONLY_ON_ADSM();
  const std::string source = "#warning look here" + answering("1");
  for (int time = 0; time < 2; ++time) EXPECT_NE(logOf(build(source)).find("look here"), std::string::npos);
  EXPECT_EQ(logOf(build(source, "-w")), "");
  EXPECT_EQ(tryToBuild(makeProgram(source), "-Werror"), CL_BUILD_PROGRAM_FAILURE);
}

TEST_F(Programs, OptionsAndChangedHeadersChangeTheResult) {
  const std::string source = "#include \"value.h\"" + answering("VALUE + TERM");
  const std::string options = "-cl-mad-enable -I " + scratch.path().string() + " -DTERM=";
  std::ofstream(scratch.path() / "value.h") << "#define VALUE 10";
  EXPECT_EQ(answerOf(build(source, options + "1")), 11);
  EXPECT_EQ(answerOf(build(source, options + "2")), 12);
  std::ofstream(scratch.path() / "value.h") << "#define VALUE 20";
  EXPECT_EQ(answerOf(build(source, options + "2")), 22);

  if (!isAdsm) return;
  const fs::path earlier = scratch.path() / "a folder; $HOME";
  fs::create_directory(earlier);
  const std::string both = "-I \"" + earlier.string() + "\" " + options + "\"1 + 2\"";
  EXPECT_EQ(answerOf(build(source, both)), 23);
  std::ofstream(earlier / "value.h") << "#define VALUE 30";
  EXPECT_EQ(answerOf(build(source, both)), 33);
}

TEST_F(Programs, OnlyTheSpecificationsOptionsReachTheCompiler) {
  ONLY_ON_ADSM();
  const std::string file = scratch.path() / "made";
  cl_program program = makeProgram(answering("1"));
  for (const std::string& options : std::vector<std::string>{
           "; touch " + file, "$(touch " + file + ")", "-o " + file, "@" + file, "-D @" + file,
           "-Xclang -load", "-include " + file, "-D", "-I", "-DA=\"", "-cl-std=c++", "-create-library"}) {
    EXPECT_EQ(tryToBuild(program, options), CL_INVALID_BUILD_OPTIONS) << options;
    EXPECT_NE(logOf(program), "");
  }
  EXPECT_OK(tryToBuild(program, "\"-DA=`touch " + file +
                                    "`\" -I -o -cl-fast-relaxed-math -cl-denorms-are-zero -cl-std=CL1.1"));
  EXPECT_FALSE(fs::exists(file));
  EXPECT_EQ(tryToBuild(makeProgram("global int count;" + answering("++count")), "-cl-std=CL2.0"),
            CL_BUILD_PROGRAM_FAILURE);
}

TEST_F(Programs, ABinaryRunsAsItsSourceDid) {
  const std::string bytes = binaryOf(build("kernel void other() {}" + answering("VALUE"), "-DVALUE=9"));
  cl_program program = fromBinary(bytes);
  ASSERT_OK(tryToBuild(program));
  EXPECT_EQ(askText(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES), "other;k");
  EXPECT_EQ(answerOf(program), 9);
  EXPECT_OK(clReleaseProgram(program));

  if (!isAdsm) return;
  for (size_t place = 0; place < bytes.size(); place += 7) {
    std::string changed = bytes;
    changed[place] ^= 1;
    for (const std::string& damaged : {changed, bytes.substr(0, place + 1) + "x"}) {
      ASSERT_EQ(fromBinary(damaged), nullptr);
      ASSERT_EQ(status, CL_INVALID_BINARY);
    }
  }
}

TEST_F(Programs, ObjectsAndLibrariesLink) {
  cl_program header = makeProgram("int base(void); int more(int);"),
             main = makeProgram("#include \"lib/all.h\"" + answering("more(base())"));
  const char* name = "lib/all.h";
  ASSERT_OK(clCompileProgram(main, 0, nullptr, nullptr, 1, &header, &name, nullptr, nullptr)) << logOf(main);
  cl_program base =
      compiled("static int own(void) { return 40; } int base(void) { return own() + get_work_dim(); }");
  cl_program more = compiled("static int own(void) { return 2; } int more(int x) { return x + own(); }");
  cl_program library = link({base, more}, "-create-library");
  ASSERT_OK(status);
  EXPECT_EQ(ask<cl_uint>(clGetProgramBuildInfo, library, device, CL_PROGRAM_BINARY_TYPE),
            CL_PROGRAM_BINARY_TYPE_LIBRARY);
  cl_program whole = link({main, library});
  ASSERT_OK(status);
  EXPECT_EQ(answerOf(whole), 43);
  EXPECT_OK(clReleaseProgram(whole));

  if (isAdsm) {
    cl_program reloaded = fromBinary(binaryOf(library));
    whole = link({reloaded, main});
    EXPECT_EQ(answerOf(whole), 43);
    EXPECT_EQ(link({whole}), nullptr);
    EXPECT_EQ(status, CL_INVALID_OPERATION);
    EXPECT_EQ(link({main}, "-DA"), nullptr);
    EXPECT_EQ(status, CL_INVALID_LINKER_OPTIONS);
    for (cl_program program : {reloaded, whole}) EXPECT_OK(clReleaseProgram(program));
    for (const std::vector<cl_program>& inputs :
         {std::vector{main, base}, std::vector{main, library, more}}) {
      cl_program failed = link(inputs);
      EXPECT_EQ(status, CL_LINK_PROGRAM_FAILURE);
      EXPECT_NE(logOf(failed).find("more"), std::string::npos) << logOf(failed);
      EXPECT_OK(clReleaseProgram(failed));
    }
  }
  EXPECT_OK(clReleaseProgram(library));
}

TEST_F(Programs, SourceComesInPiecesAndACallbackHearsOfTheBuild) {
  const char* pieces[] = {"kernel void k(global int* out) junk",
                          "{ *out = __OPENCL_VERSION__ + __OPENCL_C_VERSION__; }"};
  const size_t lengths[] = {31, 0};
  cl_program program = clCreateProgramWithSource(context, 2, pieces, lengths, nullptr), told = nullptr;
  ASSERT_OK(clBuildProgram(
      program, 1, &device, "-cl-std=CL1.2",
      [](cl_program built, void* user) { *static_cast<cl_program*>(user) = built; }, &told));
  EXPECT_EQ(told, program);
  EXPECT_EQ(answerOf(program), 420);
  cl_kernel kernel = nullptr;
  ASSERT_OK(clCreateKernelsInProgram(program, 1, &kernel, nullptr));
  ASSERT_OK(clReleaseProgram(program));
  EXPECT_EQ(askText(clGetProgramBuildInfo, ask<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM),
                    device, CL_PROGRAM_BUILD_OPTIONS),
            "-cl-std=CL1.2");
  EXPECT_OK(clReleaseKernel(kernel));
}

}  // namespace
