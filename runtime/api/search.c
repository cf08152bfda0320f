/* The functions of gk.h that serve a search. */
#include "runtime/search/search.h"

#include "compiler/plain/plain.h"

const gk_table *gk_result_generations(const gk_result *result)
{
    return result->generations;
}

const gk_table *gk_result_shuffles(const gk_result *result)
{
    return result->shuffles;
}

/* Gives the job's copy of some bytes, in place of the one before. */
static const void *hand_out(gk_task *task, gk_job *job, const void *bytes, size_t size)
{
    gk_arena_free(&job->handed_out);
    return gk_copy_in(task, &job->handed_out, bytes, size, 1);
}

static const char *write_program(gk_task *task, const gk_job *job, const double *keys)
{
    const gk_program *program = job->program;
    const gk_module *module = program->module;
    if (program->lines.count)
        module = gk_lower(task, program->ctx->prelude, &gk_find_line(program, *keys++)->source);
    double *params = GK_NEW(task, double, module->params.count);
    for (size_t i = 0; i < module->params.count; i++) {
        const gk_param *param = &module->params.at[i];
        const int own = gk_name_index(&job->params, param->name);
        const double value = params[i] = own < 0 ? gk_value_at(&param->values, 0) : keys[own];
        if (param->arguments && !(value >= 0 && value < (double)param->values.count && value == floor(value)))
            gk_fail(task, GK_FAULT_USAGE, "the choice '%s' has no argument %s", param->name,
                    gk_digits(task, value));
    }
    gk_values *lookups = GK_NEW(task, gk_values, module->lookups.count);
    for (size_t i = 0; job->lookups && i < module->lookups.count; i++)
        lookups[i] = job->lookups[gk_name_index(&program->names[GK_TABLES], module->lookups.at[i].name)];
    return gk_write_plain(task, program->ctx->prelude, module, params, lookups, gk_job_is_f32(job, module));
}

gk_status gk_plain_program(gk_job *job, const double *keys, const char **text)
{
    gk_api_call call;
    *text = NULL;
    if (GK_ENTER(&call, job->program->ctx)) {
        const char *own = write_program(&call.task, job, keys);
        *text = hand_out(&call.task, job, own, strlen(own) + 1);
    }
    return gk_leave(&call);
}

gk_status gk_job_score(gk_job *job, const char **column, int *sign)
{
    gk_api_call call;
    *column = NULL;
    *sign = 1;
    if (GK_ENTER(&call, job->program->ctx)) {
        const char *name = gk_find_score(&call.task, job, sign);
        if (name) *column = hand_out(&call.task, job, name, strlen(name) + 1);
    }
    return gk_leave(&call);
}

double gk_job_best(const gk_job *job)
{
    return job->progress && job->progress->evolution ? gk_best_score(job->progress->evolution) : NAN;
}

gk_status gk_job_save_search(gk_job *job, const void **state, size_t *size)
{
    gk_api_call call;
    *state = NULL;
    *size = 0;
    if (GK_ENTER(&call, job->program->ctx)) {
        if (!job->progress || !job->progress->evolution)
            gk_fail(&call.task, GK_FAULT_USAGE, "a search can be saved only from its progress callback");
        const void *own = gk_save_search(&call.task, job->progress, size);
        *state = hand_out(&call.task, job, own, *size);
    }
    return gk_leave(&call);
}

gk_status gk_job_resume_search(gk_job *job, const void *state, size_t size)
{
    gk_api_call call;
    if (GK_ENTER(&call, job->program->ctx)) {
        job->resumed = state ? gk_copy_in(&call.task, &job->arena, state, size, 1) : NULL;
        job->resumed_size = size;
    }
    return gk_leave(&call);
}
