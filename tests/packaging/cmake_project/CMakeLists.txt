cmake_minimum_required(VERSION 3.18)
project(user LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
find_package(adsm 0.1 REQUIRED)

# An existing target that asks for NVIDIA's runtime and for no PTX. Only its last line is adsm's.
add_executable(square ../../apps/programs/square.cu ../../apps/programs/square_function.cu)
target_compile_definitions(square PRIVATE SEPARATE)
set_target_properties(square PROPERTIES CUDA_ARCHITECTURES 80-real CUDA_SEPARABLE_COMPILATION ON)
target_link_libraries(square PRIVATE CUDA::cudart_static)
adsm_target(square)

add_executable(vector_add ../../../apps/examples/vector_add.cu)
set_target_properties(vector_add PROPERTIES CUDA_ARCHITECTURES 80)
target_link_libraries(vector_add PRIVATE adsm::adsm)
