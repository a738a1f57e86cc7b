#pragma once

#include "orchestrator/app/migration_folder.hpp"
#include "orchestrator/board/web/exposure.hpp"
#include "orchestrator/board/web/message.hpp"

// The three things that a page can ask beyond reading. Each takes and gives JSON, and throws a Failure to refuse.
namespace migrate::board {

// The public key of a new passkey, as a line for `people`. It records nothing.
Response answer_enrolment(const Origin& origin, const Request& request);

// What a decision would say, and the challenge that signs it. It records nothing.
Response answer_proposal(const app::MigrationFolder& folder, const Origin& origin, const Request& request);

// Makes the decision. The bytes of its files follow the JSON, after a newline.
Response answer_decision(const app::MigrationFolder& folder, const Origin& origin, const Request& request);

}  // namespace migrate::board
