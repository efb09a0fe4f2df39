// Builds run in the caller, also with a callback, which is called before the return.
#include "libadsm/opencl/program.hpp"

#include "libadsm/opencl/compiler/compiler.hpp"

namespace adsm::opencl {

Program::State Program::state() {
  const std::lock_guard lock(mutex_);
  return state_;
}

void Program::load(Binary binary) {
  state_.binary = std::make_shared<const Binary>(std::move(binary));
}

void Program::build(const char* options, cl_int badOptions, cl_int badCode,
                    const std::function<Binary()>& step) {
  std::unique_lock lock(mutex_);
  require(kernels_ == 0 && state_.status != CL_BUILD_IN_PROGRESS, CL_INVALID_OPERATION);
  // A program without source keeps its binary for another try.
  State next{CL_BUILD_ERROR, options != nullptr ? options : "", "", source ? nullptr : state_.binary};
  state_.status = CL_BUILD_IN_PROGRESS;
  lock.unlock();
  const cl_int code = call([&] {
    try {
      next.binary = std::make_shared<const Binary>(step());
      next.log = next.binary->log;
      next.status = CL_BUILD_SUCCESS;
    } catch (const BuildFailure& failure) {
      next.log = failure.log;
      require(failure.cause != BuildFailure::Cause::options, badOptions);
      require(failure.cause != BuildFailure::Cause::code, badCode);
      throw Failure{isLinked ? CL_LINKER_NOT_AVAILABLE : CL_COMPILER_NOT_AVAILABLE};
    }
  });
  lock.lock();
  state_ = std::move(next);
  require(code == CL_SUCCESS, code);
}

std::shared_ptr<const Binary> Program::executableUnderLock() const {
  require(state_.status == CL_BUILD_SUCCESS && state_.binary->type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
          CL_INVALID_PROGRAM_EXECUTABLE);
  return state_.binary;
}

std::shared_ptr<const Binary> Program::executable() {
  const std::lock_guard lock(mutex_);
  return executableUnderLock();
}

std::shared_ptr<const Binary> Program::attachKernel() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Binary> binary = executableUnderLock();
  ++kernels_;
  return binary;
}

void Program::detachKernel() {
  const std::lock_guard lock(mutex_);
  --kernels_;
}

}  // namespace adsm::opencl

using namespace adsm::opencl;

namespace {

using Notify = void (*)(cl_program, void*);

Options parse(const char* options, Options::Stage stage) {
  return Options::parse(options != nullptr ? options : "", stage);
}

// The callback hears of every build that began.
void buildAndNotify(Program& program, Notify notify, void* user, const std::function<void()>& build) {
  const cl_int code = call(build);
  if (notify != nullptr && code != CL_INVALID_OPERATION) notify(program.handle(), user);
  require(code == CL_SUCCESS, code);
}

std::string kernelNames(const Binary& binary) {
  std::string names;
  for (const Signature& kernel : binary.kernels) names += (names.empty() ? "" : ";") + kernel.name;
  return names;
}

}  // namespace

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                     const size_t* lengths, cl_int* status) {
  return make(status, [&] {
    const auto program = std::make_shared<Program>(Context::get(context));
    require(count != 0 && strings != nullptr);
    std::string& source = program->source.emplace();
    for (cl_uint index = 0; index < count; ++index) {
      require(strings[index] != nullptr);
      // Many programs count the terminator in the length.
      const size_t most = lengths != nullptr && lengths[index] != 0 ? lengths[index] : PTRDIFF_MAX;
      source.append(strings[index], strnlen(strings[index], most));
    }
    return Program::publish(program);
  });
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* lengths, const unsigned char** binaries, cl_int* statuses,
                                     cl_int* status) {
  return make(status, [&] {
    const auto program = std::make_shared<Program>(Context::get(context));
    require(count != 0 && lengths != nullptr && binaries != nullptr);
    requireDevices(count, devices);
    cl_int worst = CL_SUCCESS;
    for (cl_uint index = 0; index < count; ++index) {
      const cl_int code = call([&] {
        require(lengths[index] != 0 && binaries[index] != nullptr);
        auto binary = Binary::read({reinterpret_cast<const char*>(binaries[index]), lengths[index]});
        require(binary.has_value(), CL_INVALID_BINARY);
        program->load(std::move(*binary));
      });
      if (statuses != nullptr) statuses[index] = code;
      if (code != CL_SUCCESS) worst = code;
    }
    require(worst == CL_SUCCESS, worst);
    return Program::publish(program);
  });
}

cl_int clRetainProgram(cl_program program) {
  return Program::retain(program);
}

cl_int clReleaseProgram(cl_program program) {
  return Program::release(program);
}

cl_int clBuildProgram(cl_program handle, cl_uint count, const cl_device_id* devices, const char* text,
                      Notify notify, void* user) {
  return call([&] {
    const auto program = Program::get(handle);
    requireDevices(count, devices);
    require(notify != nullptr || user == nullptr);
    require(!program->isLinked, CL_INVALID_OPERATION);
    buildAndNotify(*program, notify, user, [&] {
      program->build(text, CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE, [&] {
        const Options options = parse(text, Options::Stage::build);
        Binary input = program->source ? compile(*program->source, options) : *program->state().binary;
        if (input.type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE) return input;
        try {
          Binary executable = link({&input, 1}, options);
          executable.log.insert(0, input.log);
          return executable;
        } catch (BuildFailure& failure) {
          failure.log.insert(0, input.log);
          throw;
        }
      });
    });
  });
}

cl_int clCompileProgram(cl_program handle, cl_uint count, const cl_device_id* devices, const char* text,
                        cl_uint headerCount, const cl_program* headerPrograms, const char** headerNames,
                        Notify notify, void* user) {
  return call([&] {
    const auto program = Program::get(handle);
    requireDevices(count, devices);
    require(notify != nullptr || user == nullptr);
    require((headerCount == 0) == (headerPrograms == nullptr) &&
            (headerCount == 0) == (headerNames == nullptr));
    require(program->source.has_value(), CL_INVALID_OPERATION);
    std::vector<Header> headers;
    for (cl_uint index = 0; index < headerCount; ++index) {
      const auto header = Program::get(headerPrograms[index]);
      require(headerNames[index] != nullptr);
      require(header->source.has_value(), CL_INVALID_OPERATION);
      headers.push_back({headerNames[index], *header->source});
    }
    buildAndNotify(*program, notify, user, [&] {
      program->build(text, CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE, [&] {
        return compile(*program->source, parse(text, Options::Stage::compile), headers);
      });
    });
  });
}

cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id* devices, const char* text,
                         cl_uint inputCount, const cl_program* inputPrograms, Notify notify, void* user,
                         cl_int* status) {
  cl_int code = CL_SUCCESS;
  cl_program handle = make(status, [&] {
    const auto program = std::make_shared<Program>(Context::get(context));
    requireDevices(count, devices);
    require((notify != nullptr || user == nullptr) && inputCount != 0 && inputPrograms != nullptr);
    std::vector<Binary> inputs;
    for (cl_program input : std::span(inputPrograms, inputCount)) {
      const Program::State state = Program::get(input)->state();
      require(state.binary && state.status != CL_BUILD_IN_PROGRESS &&
                  state.binary->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
              CL_INVALID_OPERATION);
      inputs.push_back(*state.binary);
    }
    program->isLinked = true;
    code = call([&] {
      program->build(text, CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE,
                     [&] { return link(inputs, parse(text, Options::Stage::link)); });
    });
    // A link that began gives a program, for its log.
    require(code == CL_SUCCESS || code == CL_LINK_PROGRAM_FAILURE, code);
    return Program::publish(program);
  });
  if (handle != nullptr && status != nullptr) *status = code;
  if (handle != nullptr && notify != nullptr) notify(handle, user);
  return handle;
}

cl_int clGetProgramInfo(cl_program handle, cl_program_info name, size_t capacity, void* value, size_t* size) {
  return call([&] {
    const auto program = Program::get(handle);
    const Answer answer{capacity, value, size};
    const auto bytes = [&] {
      const auto binary = program->state().binary;
      return binary ? binary->bytes() : "";
    };
    switch (name) {
      case CL_PROGRAM_REFERENCE_COUNT: return answer.as<cl_uint>(program->references());
      case CL_PROGRAM_CONTEXT: return answer.as<cl_context>(program->context->handle());
      case CL_PROGRAM_NUM_DEVICES: return answer.as<cl_uint>(1);
      case CL_PROGRAM_DEVICES: return answer.as<cl_device_id>(theDevice());
      case CL_PROGRAM_SOURCE: return answer.text(program->source.value_or(""));
      case CL_PROGRAM_IL: return answer.list<char>({});
      case CL_PROGRAM_BINARY_SIZES: return answer.as<size_t>(bytes().size());
      case CL_PROGRAM_BINARIES:
        if (answer.makeRoom(sizeof(char*)) && *static_cast<char**>(value) != nullptr)
          bytes().copy(*static_cast<char**>(value), std::string::npos);
        return;
      case CL_PROGRAM_NUM_KERNELS: return answer.as<size_t>(program->executable()->kernels.size());
      case CL_PROGRAM_KERNEL_NAMES: return answer.text(kernelNames(*program->executable()));
      case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
      case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: return answer.as<cl_bool>(CL_FALSE);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}

cl_int clGetProgramBuildInfo(cl_program handle, cl_device_id device, cl_program_build_info name,
                             size_t capacity, void* value, size_t* size) {
  return call([&] {
    const Program::State state = Program::get(handle)->state();
    requireDevice(device);
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_PROGRAM_BUILD_STATUS: return answer.as<cl_build_status>(state.status);
      case CL_PROGRAM_BUILD_OPTIONS: return answer.text(state.options);
      case CL_PROGRAM_BUILD_LOG: return answer.text(state.log);
      case CL_PROGRAM_BINARY_TYPE:
        return answer.as<cl_program_binary_type>(state.binary ? state.binary->type
                                                              : CL_PROGRAM_BINARY_TYPE_NONE);
      case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: return answer.as<size_t>(0);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}
