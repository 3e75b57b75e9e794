export { api } from "../../js/test/api.js";
