const { addLabel, run } = require("kpt-functions");

async function setTeam(configs) {
  const team = configs.getFunctionConfigValueOrThrow("team");
  for (const resource of configs.getAll()) {
    addLabel(resource, "team", team);
  }
}
setTeam.usage = "Labels every resource with the team that data.team names.";

run(setTeam);
