#include "model/messages.h"
#include "wire/described.h"

namespace schedd {

BOOST_DESCRIBE_STRUCT(GangLaunch, (), (master_address, master_port, own_address))
BOOST_DESCRIBE_STRUCT(Item, (), (job, index, params))
BOOST_DESCRIBE_STRUCT(WorkerLaunch, (), (name, item, startup_timeout, token))
BOOST_DESCRIBE_STRUCT(Launch, (),
                      (command, cwd, env, env_is_partial, memory_limit, time_limit, grace, output,
                       gang, params, worker, upload))
BOOST_DESCRIBE_STRUCT(Order, (), (key, stop, launch, slot, turn))
BOOST_DESCRIBE_STRUCT(Answer, (), (results, warm))
BOOST_DESCRIBE_STRUCT(RankReport, (), (key, master_port, ending, answer, returned))
BOOST_DESCRIBE_STRUCT(LogCursor, (), (key, stream, offset))
BOOST_DESCRIBE_STRUCT(LogRead, (), (id, cursors, most_bytes, follow))
BOOST_DESCRIBE_STRUCT(Membership, (), (cluster, node))
BOOST_DESCRIBE_STRUCT(JoinRequest, (), (protocol, membership, node, ranks))
BOOST_DESCRIBE_STRUCT(JoinReply, (), (session, heartbeat, membership))
BOOST_DESCRIBE_STRUCT(SyncRequest, (), (session, version, ranks))
BOOST_DESCRIBE_STRUCT(SyncReply, (), (version, orders, workers, reads, survey))

SCHEDD_CODEC(Values);
SCHEDD_CODEC(Item);
SCHEDD_CODEC(JoinRequest);
SCHEDD_CODEC(JoinReply);
SCHEDD_CODEC(SyncRequest);
SCHEDD_CODEC(SyncReply);

}  // namespace schedd
