/** An error whose message is written for the user: it names the cause and the remedy. */
export class Refusal extends Error {
  name = "Refusal";
}
