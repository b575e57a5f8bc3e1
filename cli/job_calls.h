#pragma once

#include "cli/commands.h"

// What the commands about jobs have in common.
namespace schedd::cli {

/// The job's route. `job` is an id or `last`; anything else is bad input.
std::string job_path(const std::string& job);
std::string job_path(JobId job);
std::vector<std::string> job_paths(const Arguments& arguments);
flags::Operands one_job();
flags::Operands some_jobs();
/// Looks all of them up first, so that a wrong id is reported before anything is done.
std::vector<JobView> fetch_jobs(client::Client& client, const std::vector<std::string>& paths);

bool has_ended(const JobView& job);
/// "job 3 failed: ..."
std::string verdict_on(const JobView& job);
TaskView first_task_of(client::Client& client, JobId job);
TaskView fetch_task(client::Client& client, JobId job, std::int64_t index);

/// Waits for the job to end, with a live line on stderr if that is a terminal. Throws timed_out
/// when the client's timeout passes.
JobView wait_for(client::Client& client, JobView job);

}  // namespace schedd::cli
