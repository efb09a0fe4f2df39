// Calls that link, so that a program which never makes them runs, and that end the job with a message.
#include <adsm/adsm.h>

#include "libadsm/ga/failure.hpp"

#define ADSM_GA_REFUSED(name, what)                 \
  extern "C" ADSM_API void name() {                 \
    adsm::ga::currentCall = #name;                  \
    adsm::ga::fail("adsm-ga does not offer " what); \
  }

ADSM_GA_REFUSED(GA_Lu_solve, "linear solvers")
ADSM_GA_REFUSED(GA_Llt_solve, "linear solvers")
ADSM_GA_REFUSED(GA_Solve, "linear solvers")
ADSM_GA_REFUSED(GA_Spd_invert, "linear solvers")
ADSM_GA_REFUSED(GA_Diag, "eigensolvers")
ADSM_GA_REFUSED(GA_Diag_reuse, "eigensolvers")
ADSM_GA_REFUSED(GA_Diag_seq, "eigensolvers")
ADSM_GA_REFUSED(GA_Diag_std, "eigensolvers")
ADSM_GA_REFUSED(GA_Diag_std_seq, "eigensolvers")
ADSM_GA_REFUSED(GA_Step_max, "the step bounds of optimisers")
ADSM_GA_REFUSED(GA_Step_max_patch, "the step bounds of optimisers")
ADSM_GA_REFUSED(GA_Step_max_patch64, "the step bounds of optimisers")
ADSM_GA_REFUSED(GA_Step_bound_info, "the step bounds of optimisers")
ADSM_GA_REFUSED(GA_Step_bound_info_patch, "the step bounds of optimisers")
ADSM_GA_REFUSED(GA_Step_bound_info_patch64, "the step bounds of optimisers")
ADSM_GA_REFUSED(GA_Overlay, "arrays that overlay others")
ADSM_GA_REFUSED(NGA_Overlay, "arrays that overlay others")
