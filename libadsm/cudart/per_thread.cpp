// The twins that a program built with --default-stream per-thread calls in place of the plain functions.
#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <tuple>

#include "libadsm/cudart/capture.hpp"

namespace {

template <typename Function>
struct Signature;

template <typename... Parameters>
struct Signature<cudaError_t(Parameters...)> {
  static constexpr std::size_t count = sizeof...(Parameters);
  template <std::size_t index>
  using Parameter = std::tuple_element_t<index, std::tuple<Parameters...>>;
};

}  // namespace

#define ADSM_PARAMETER(unused, index, name) Signature<decltype(name)>::Parameter<index> argument##index
#define ADSM_PER_THREAD(name, suffix, parameters)                                                 \
  static_assert(Signature<decltype(name)>::count == (parameters));                                \
  extern "C" ADSM_API cudaError_t name##suffix(BOOST_PP_ENUM(parameters, ADSM_PARAMETER, name)) { \
    const adsm::cudart::PerThreadScope scope;                                                     \
    return name(BOOST_PP_ENUM_PARAMS(parameters, argument));                                      \
  }
#include "libadsm/cudart/per_thread.def"
