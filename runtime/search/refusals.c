/* What a search, a holdout and shuffles do not combine with, each with its reason. */
#include "runtime/search/search.h"

void gk_refuse_search(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    const bool search = job->search, shuffles = job->shuffles || job->shuffle;
    bool array = false, on_device = false;
    for (size_t i = 0; i < count; i++) array |= data[i]->rank != 0, on_device |= data[i]->on_device != NULL;
    const struct {
        bool applies;
        const char *message;
    } refusals[] = {
        {search && (job->sample || job->lanes),
         "--search chooses its own lanes, so it takes no --sample or --lanes"},
        {search && job->program->lines.count, "--search needs one program with choices, not a population"},
        {search && job->shards > 1,
         "--search takes no --shard, since each generation is bred from all of the one before"},
        {search && count > 1 && !job->portfolio,
         "--search needs one score for each candidate, so it takes one symbol, or --portfolio"},
        {job->shuffles && job->shards > 1,
         "--shuffles takes no --shard, since a p-value needs the best of all the lanes"},
        {job->resumed && !search, "only a job with --search can resume a saved search"},
        {array, "an array has a result at each place, so it takes no --search, --holdout or --shuffles"},
        {on_device && shuffles, "--shuffles needs the data in host memory"},
    };
    for (size_t i = 0; i < GK_COUNT(refusals); i++)
        if (refusals[i].applies) gk_fail(task, GK_FAULT_USAGE, "%s", refusals[i].message);
}
