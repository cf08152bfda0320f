/* Decides whether a test that needs a GPU runs, is skipped or fails. conftest.py does the same for Python. */
#ifndef GK_NEED_GPU_H
#define GK_NEED_GPU_H

enum { EXIT_SKIP = 77 };

/* Runs a small program in a GPU mode, and returns if that works. Otherwise it prints the error, and exits
 * with the status that gpu_exit_status gives. */
void need_gpu(const char *mode);

/* Gives EXIT_SKIP if gk's error says that there is no GPU to use, unless GK_REQUIRE_GPU is 1. Any other error
 * means that the mode is broken, and gives EXIT_FAILURE. */
int gpu_exit_status(const char *error);

#endif
