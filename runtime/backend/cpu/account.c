/* The native account for any processor, one lane at a time. */
#include "runtime/backend/cpu/account.h"

#include "kernels/ops/account.h"

void gk_account_row_plain(const gk_launch_args *args, uint32_t form, gk_coord at, double *slots, size_t n,
                          size_t padded)
{
    for (size_t i = 0; i < padded; i++)
        gk_run_account(args, form, UINT32_MAX, (gk_coord){at.lane + (uint32_t)GK_MIN(i, n - 1), at.bar},
                       slots + i, padded > 1 ? GK_CPU_ROW_PITCH : 1);
}
