/* The features that do not combine, each with its reason. */
#include "runtime/plan/lanes.h"

void gk_refuse_combinations(gk_task *task, const gk_job *job, const gk_outputs *outputs, gk_purpose purpose,
                            const gk_table *ndarray, size_t symbols)
{
    const bool stream = purpose == GK_FOR_STREAM, population = job->program->lines.count,
               ranks = job->top || job->by || job->where;
    const bool outs = outputs->outs.count, per_lane = outs || outputs->bins || outputs->trades;
    const struct {
        bool applies;
        const char *message;
    } refusals[] =
        {
            /* A stream has no last bar to rank, cut or list at, and its saved state holds every lane of one
               program. */
            {stream && job->top, "a stream does not take --top"},
            {stream && job->by, "a stream does not take --by"},
            {stream && job->where, "a stream does not take --where"},
            {stream && (job->search || job->holdout != 0 || job->shuffles || job->shuffle),
             "a stream does not take --search, --holdout or --shuffles"},
            {stream && job->shards > 1, "a stream does not take --shard"},
            {stream && job->to.time != INT64_MAX, "a stream does not take --to"},
            {stream && job->segments, "a stream does not take --segments"},
            {stream && job->trades, "a stream does not take --trades"},
            {stream && population, "a stream runs one program, not a population"},
            /* Its caller lines the symbols up. */
            {stream && job->align == GK_ALIGN_COMMON, "a stream does not take --align common"},
            /* Each symbol would have bins, and a portfolio has one row. The best lanes run again with their
               teams. */
            {outputs->bins && (job->portfolio || (ranks && gk_has_teams(job))),
             "bins cannot be kept with --portfolio, nor with --top or --by where the symbols share a "
             "calendar"},
            {job->series_on_device && per_lane && gk_has_teams(job),
             "the series of symbols that share a calendar cannot go to device memory"},
        },
      of_ndarray[] = {
          /* A bar of a stream is one number for each column. */
          {stream, "a stream does not take"},
          /* The outputs have the array's shape, once for each tuple, and no position can be left out of
           * that. */
          {symbols > 1, "cannot be run beside other data"},
          {gk_has_teams(job), "has no symbols for --portfolio, --align or a function across them"},
          {population, "cannot be run with a population"},
          {per_lane && ranks, "cannot be run with --top, --by or --where, unless only results are kept"},
          {outs && job->shards > 1, "cannot be run with --shard, unless only results are kept"},
      };
    for (size_t i = 0; i < GK_COUNT(refusals); i++)
        if (refusals[i].applies) gk_fail(task, GK_FAULT_USAGE, "%s", refusals[i].message);
    for (size_t i = 0; ndarray && i < GK_COUNT(of_ndarray); i++)
        if (of_ndarray[i].applies)
            gk_fail(task, GK_FAULT_USAGE, "%s is an array, which %s", ndarray->name, of_ndarray[i].message);
}
